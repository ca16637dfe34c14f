"""Learning tasks: hypothesis spaces, likelihoods and their update kernels."""
