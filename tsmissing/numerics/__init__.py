"""Numerical primitives that know nothing of time series."""
