"""Resumable batch experiments on one machine or a cluster. See docs/sweeps.md.

`experiment` validates the keys of an experiment against the declarations in `parameters`. `plan` loads its inputs and
derives a seed for each run from the run's `identity`. The `workers` execute the runs, `run_store` saves each result,
and `tabulation` writes the CSV files. `runner` connects these stages. `provenance` keeps the meaning of stored runs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
