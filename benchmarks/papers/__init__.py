"""The experiments of the two papers, and one that they argue for but never run."""
