import inspect

import pytest

from learnscape.runs.readers.file_format import FILE_FORMAT_NAMES
from learnscape.runs.sweeps.simulations import SIMULATIONS

#: Constructor parameters that a sweep sets itself.
RESERVED_NAMES = {"seed", "rng", "collect_every", "record"}


@pytest.mark.parametrize(
    ("world", "sweep_only_names"),
    [
        ("transmission", {"directed", "weight", "endpoints", "node_label", "words", *FILE_FORMAT_NAMES}),
        (
            "interaction",
            {"directed", "weight", "endpoints", "node_label", "until_converged", "average", *FILE_FORMAT_NAMES},
        ),
        ("niche", {"consolidate", *FILE_FORMAT_NAMES}),
    ],
)
def test_every_constructor_parameter_is_declared_or_reserved(world, sweep_only_names):
    simulation = SIMULATIONS[world]
    constructor_names = set(inspect.signature(simulation.world_class).parameters)
    assert set(simulation.parameters) == (constructor_names - RESERVED_NAMES) | sweep_only_names
