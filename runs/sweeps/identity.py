"""The identities of inputs and conditions, and the seeds derived from them.

An identity is canonical text that does not depend on how an experiment spells a value. A file is identified by its
parsed content, not by its name or its bytes. A spec is identified regardless of letter case, spaces and the order of
its parameters.

Identities are stored in runs.sqlite and determine every seed, so this module defines a file format. Any change to its
output changes the results of existing experiments, and prevents their directories from resuming.
"""

import hashlib
import json
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.concepts import ConceptTask
from learnscape.agents.tasks.finite import FiniteTask
from learnscape.agents.tasks.language_models.task import LanguageModelTask

__all__ = [
    "CODE_KEY_PREFIX",
    "derive_run_seed",
    "format_condition_identity",
    "format_spec_identity",
    "hash_graph",
    "hash_node_labels",
    "hash_table",
    "hash_task",
    "is_content_hash",
]

#: With a parameter's name, the key of the hash of the user's code in the identity of a condition.
CODE_KEY_PREFIX = "code of "
_CONTENT_HASH_PREFIX = "content "
_CONTENT_HASH_DIGITS = 24
#: Numbers are rounded to this many bits, so that rounding errors such as 1 - 0.8 != 0.2 do not change a hash.
_MANTISSA_BITS = 40
#: A spreadsheet stores an integer of 48 bits exactly.
_SEED_BYTES = 6
#: The hashed names of the built-in task classes. They stay the same if a class is renamed.
_HASHED_CLASS_NAMES: dict[type, str] = {FiniteTask: "FiniteTask", ConceptTask: "ConceptTask"}


def derive_run_seed(experiment_seed: int, condition_identity: str, replicate: int) -> int:
    """Return the seed of one run, which is a hash of the three arguments.

    `condition_identity` must omit the hashes of the user's code, which depend on the version of Python.
    """
    text = f"{experiment_seed} {condition_identity} {replicate}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:_SEED_BYTES])


def format_condition_identity(value_identities: Mapping[str, Any]) -> str:
    """Return the identity of a condition, given the identity of each value that differs from its default."""
    return json.dumps(value_identities, sort_keys=True)


def format_spec_identity(name: str, parameters: Mapping[str, Any]) -> str:
    """Return the canonical spelling of the spec with `name` and `parameters`.

    >>> format_spec_identity("small-world", {"Rewire": 1.0, "degree": 4})
    'small-world(degree=4, rewire=1)'
    """
    if not parameters:
        return name
    assignments = sorted(f"{key.casefold()}={_format_literal(value)}" for key, value in parameters.items())
    return f"{name}({', '.join(assignments)})"


def hash_task(task: Task) -> str:
    """Return the content hash of `task`, which depends neither on its name nor on the code of its class."""
    class_name = _HASHED_CLASS_NAMES.get(type(task), type(task).__name__)
    if isinstance(task, LanguageModelTask):
        return _hash_parts(class_name, task.get_identity())
    if not isinstance(task, FiniteTask):
        return _hash_parts(class_name)
    return _hash_parts(class_name, task.features, task.groups, task.bottleneck, task.prior, task.emissions)


def hash_graph(teachers: sparse.csr_array) -> str:
    """Return the content hash of a graph, whose matrix `teachers` has the incoming weights of node v in row v."""
    return _hash_parts(teachers.indptr, teachers.indices, teachers.data)


def hash_node_labels(nodes: Iterable[Hashable]) -> str:
    """Return the content hash of the labels `nodes`, which `hash_graph` omits."""
    return _format_content_hash(hashlib.sha256(repr(list(nodes)).encode()).hexdigest())


def hash_table(table: pd.DataFrame) -> str:
    """Return the content hash of the column names and the values of `table`."""
    numeric_columns = table.select_dtypes("number")
    other_columns = table.drop(columns=list(numeric_columns))
    return _hash_parts(list(map(str, table)), numeric_columns.to_numpy(float), other_columns.to_csv(index=False))


def is_content_hash(value_identity: object) -> bool:
    """Return whether `value_identity` is the hash of a task, a graph or a table."""
    return isinstance(value_identity, str) and value_identity.startswith(_CONTENT_HASH_PREFIX)


def _format_literal(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else repr(value)


def _hash_parts(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(_round_mantissas(part).astype("<f8").tobytes())
            digest.update(json.dumps(part.shape).encode())
        else:
            digest.update(json.dumps(part, default=str).encode())
    return _format_content_hash(digest.hexdigest())


def _round_mantissas(values: NDArray) -> NDArray[np.float64]:
    mantissas, exponents = np.frexp(np.nan_to_num(values.astype(float)))
    rounded_mantissas = np.round(mantissas * 2**_MANTISSA_BITS) + 0.0  # the addition converts -0.0 to 0.0
    return np.ldexp(rounded_mantissas, exponents - _MANTISSA_BITS)


def _format_content_hash(hex_digest: str) -> str:
    return _CONTENT_HASH_PREFIX + hex_digest[:_CONTENT_HASH_DIGITS]
