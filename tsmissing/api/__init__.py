"""What users hold: `fit`, `Model`, `Fit` and `Prediction`."""
