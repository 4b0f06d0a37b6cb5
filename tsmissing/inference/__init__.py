"""Weights given states, and the chains that alternate between the two."""
