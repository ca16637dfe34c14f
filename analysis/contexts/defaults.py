"""The defaults that `ContextRegressor` shares with the `contexts` command."""

__all__ = ["DEFAULT_CONFIDENCE_LEVEL", "DEFAULT_EFFORT", "DEFAULT_FUNCTIONS", "DEFAULT_MAX_CONTEXTS"]

DEFAULT_FUNCTIONS = "add, subtract, multiply, divide, sin, cos, exp, log, sqrt, square, hinge"
DEFAULT_MAX_CONTEXTS = 12
DEFAULT_EFFORT = 1.0
DEFAULT_CONFIDENCE_LEVEL = 0.9
