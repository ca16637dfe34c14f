"""What a run or a data set means: Markov chains, HMMs, exact theory, priors, plans and contexts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
