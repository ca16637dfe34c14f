from .contexts.regressor import ContextRegressor as ContextRegressor
from .hmm import HiddenMarkovModel as HiddenMarkovModel
from .markov import MarkovChain as MarkovChain
from .planning import plan_experiment as plan_experiment
from .priors import estimate_prior as estimate_prior
