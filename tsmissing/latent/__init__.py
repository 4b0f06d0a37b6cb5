"""States given weights: single-site Gibbs, particle blocks, simulation."""
