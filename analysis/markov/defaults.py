"""The defaults that `MarkovChain` and the `markov` command share."""

#: No pseudocount, which gives the maximum-likelihood estimate.
SMOOTHING = 0
#: The total variation distance in the conventional definition of the mixing time.
MIXING_TOLERANCE = 0.25
