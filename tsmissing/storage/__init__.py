"""Saving a fit to one file and loading it, with no pickle and no code run from the file."""
