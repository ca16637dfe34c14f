"""The defaults that `HiddenMarkovModel` and the `hmm` commands share."""

#: The pseudocount in supervised training.
SMOOTHING = 0.3
STATE_COUNT = 2
RESTART_COUNT = 10
MAX_ITERATIONS = 1000
#: Baum–Welch has converged when an iteration changes the log-likelihood per symbol by less than this.
TOLERANCE = 1e-8
