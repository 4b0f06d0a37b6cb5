"""The model: dynamics, noise, measurement, and their one joint density."""
