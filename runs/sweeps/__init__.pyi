from .result import Sweep as Sweep
from .runner import sweep as sweep
