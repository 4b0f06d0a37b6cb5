"""Pictures of readings, predictions and fits. Imported only when one is drawn."""
