from .exact_chains import exact as exact
from .exact_chains import mean_field as mean_field
