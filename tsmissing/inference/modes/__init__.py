"""Training by optimisation: stochastic EM, the Laplace approximation and substitution."""
