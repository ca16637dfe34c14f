"""The `rng` of compiled hooks: numba's generator, with the methods that numba lacks.

Each method follows numpy's algorithm, so that it gives the same draws as `numpy.random.Generator`.
"""

# mypy: allow-untyped-defs
# numba requires an overload and its implementation to have the same annotations, so neither has any.

import functools

import numba
import numpy as np
from numba.core import cgutils, errors, types
from numba.extending import intrinsic, models, overload, overload_method, register_model
from numba.np.random.generator_core import next_double, next_uint32
from numba.np.random.random_methods import bounded_lemire_uint64, random_interval

from learnscape.agents._base.jit import apply_with_cache

__all__ = ["GeneratorType", "borrow_generator", "is_absent", "jit_cached"]

UINT32_COUNT = 1 << 32
#: numpy's tolerance for probabilities that should sum to 1.
CHOICE_TOLERANCE = float(np.sqrt(np.finfo(float).eps))
#: Without replacement, numpy shuffles a population larger than this if the sample is over a fiftieth of it.
MAX_FLOYD_POPULATION = 10_000
FLOYD_POPULATION_RATIO = 50

#: Only compiled code calls these functions, and a cached one adds nothing to the compilation of a game.
jit_cached = functools.partial(apply_with_cache, numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class GeneratorType(types.NumPyRandomGeneratorType):
    """A generator that is not reference counted."""

    def __init__(self) -> None:
        super().__init__("rng")
        self.name = "rng"


@register_model(GeneratorType)
class _GeneratorModel(models.StructModel):
    def __init__(self, manager, generator_type):
        super().__init__(
            manager, generator_type, [("bit_generator", types.NumPyRandomBitGeneratorType("bit_generator"))]
        )


@intrinsic
def borrow_generator(typing_context, generator_type):
    """Return the `rng` for hooks that shares the state of a numpy generator, which the caller must keep alive."""

    def generate_code(context, builder, signature, arguments):
        generator = context.make_helper(builder, generator_type, arguments[0])
        return cgutils.make_anonymous_struct(builder, [generator.bit_generator])

    return GeneratorType()(generator_type), generate_code


def is_absent(argument):
    """Return whether an overload's `argument` was omitted or is None."""
    return argument is None or isinstance(argument, types.NoneType | types.Omitted)


@jit_cached
def _sample_below(rng, count):
    """Sample an integer from 0 to `count` − 1, by Lemire's method."""
    if count <= 1:
        if count < 1:
            raise ValueError("cannot sample from an empty range or array")
        return 0
    if count > UINT32_COUNT:
        return _sample_large_integer(rng, count)
    bound = np.uint64(count)
    while True:
        product = np.uint64(next_uint32(rng.bit_generator)) * bound
        remainder = product & np.uint64(UINT32_COUNT - 1)
        if remainder >= bound or remainder >= np.uint64(UINT32_COUNT) % bound:
            return np.int64(product >> np.uint64(32))


@jit_cached
def _sample_large_integer(rng, count):
    return np.int64(bounded_lemire_uint64(rng.bit_generator, np.uint64(count - 1)))


@overload_method(GeneratorType, "integers")
def _overload_integers(rng, low, high=None, size=None, endpoint=False):
    if not isinstance(low, types.Integer) or not (is_absent(high) or isinstance(high, types.Integer)):
        raise errors.TypingError("rng.integers needs integer bounds.")
    if is_absent(high):
        return lambda rng, low, high=None, size=None, endpoint=False: rng.integers(0, low, size, endpoint)
    if is_absent(size):
        return lambda rng, low, high=None, size=None, endpoint=False: low + _sample_below(rng, high - low + endpoint)

    def sample_array(rng, low, high=None, size=None, endpoint=False):
        samples = np.empty(size, np.int64)
        for index in range(samples.size):
            samples.flat[index] = low + _sample_below(rng, high - low + endpoint)
        return samples

    return sample_array


@jit_cached
def _sum_probabilities(probabilities, count):
    if len(probabilities) != count:
        raise ValueError("rng.choice: a and p must have the same length")
    total = 0.0
    for probability in probabilities:
        if not probability >= 0:
            raise ValueError("rng.choice: probabilities must not be negative or NaN")
        total += probability
    if abs(total - 1) > CHOICE_TOLERANCE:
        raise ValueError("rng.choice: probabilities do not sum to 1. For unnormalized weights, use sample_index")
    return total


@jit_cached
def _invert_distribution(probabilities, total, uniform):
    cumulative_probability = 0.0
    for index in range(len(probabilities) - 1):
        cumulative_probability += probabilities[index]
        if cumulative_probability / total > uniform:
            return index
    return len(probabilities) - 1


@jit_cached
def _shuffle_tail(rng, values, first_index):
    for index in range(len(values) - 1, first_index - 1, -1):
        other_index = _sample_below(rng, index + 1)
        values[index], values[other_index] = values[other_index], values[index]


@jit_cached
def _fill_distinct(rng, count, indices):
    """Fill `indices` with a uniform sample without replacement, by Floyd's algorithm or a partial shuffle."""
    offset = count - len(indices)
    if count > MAX_FLOYD_POPULATION and len(indices) > count // FLOYD_POPULATION_RATIO:
        population = np.empty(count, np.int64)
        for index in range(count):
            population[index] = index
        _shuffle_tail(rng, population, max(offset, 1))
        for index in range(len(indices)):
            indices[index] = population[offset + index]
        return
    for index in range(len(indices)):
        indices[index] = _sample_below(rng, offset + index + 1)
        for earlier_index in range(index):
            if indices[earlier_index] == indices[index]:
                indices[index] = offset + index
                break
    _shuffle_tail(rng, indices, 1)


@jit_cached
def _fill_distinct_weighted(rng, probabilities, indices):
    """Draw for all unfilled entries of `indices` at once and keep the new values, until it is full."""
    remaining = np.empty(len(probabilities))
    for index in range(len(remaining)):
        remaining[index] = probabilities[index]
    filled_count = 0
    while filled_count < len(indices):
        for index in range(filled_count):
            remaining[indices[index]] = 0
        total = 0.0
        for probability in remaining:
            total += probability
        if total == 0:
            raise ValueError("rng.choice: p has fewer non-zero entries than size")
        for _ in range(len(indices) - filled_count):
            indices[filled_count] = _invert_distribution(remaining, total, next_double(rng.bit_generator))
            is_new = True
            for index in range(filled_count):
                is_new &= indices[index] != indices[filled_count]
            filled_count += is_new


def _sample_indices(rng, count, size, replace, p):
    raise NotImplementedError  # only its overload runs


@overload(_sample_indices)
def _overload_sample_indices(rng, count, size, replace, p):
    def sample_uniform(rng, count, size, replace, p):
        if replace:
            return rng.integers(0, count, size)
        if size > count:
            raise ValueError("rng.choice: size exceeds the population, and replace is False")
        indices = np.empty(size, np.int64)
        _fill_distinct(rng, count, indices)
        return indices

    def sample_weighted(rng, count, size, replace, p):
        total = _sum_probabilities(p, count)
        indices = np.empty(size, np.int64)
        if replace:
            for index in range(size):
                indices[index] = _invert_distribution(p, total, next_double(rng.bit_generator))
        else:
            _fill_distinct_weighted(rng, p, indices)
        return indices

    def sample_one_uniform(rng, count, size, replace, p):
        return _sample_below(rng, count)

    def sample_one_weighted(rng, count, size, replace, p):
        total = _sum_probabilities(p, count)
        return _invert_distribution(p, total, next_double(rng.bit_generator))

    if is_absent(size):
        return sample_one_uniform if is_absent(p) else sample_one_weighted
    if not isinstance(size, types.Integer):
        raise errors.TypingError("In compiled code, the size of rng.choice must be one integer.")
    return sample_uniform if is_absent(p) else sample_weighted


@overload_method(GeneratorType, "choice")
def _overload_choice(rng, a, size=None, replace=True, p=None):
    def sample_indices(rng, a, size=None, replace=True, p=None):
        return _sample_indices(rng, a, size, replace, p)

    def sample_array_elements(rng, a, size=None, replace=True, p=None):
        return a[_sample_indices(rng, len(a), size, replace, p)]

    def sample_list_elements(rng, a, size=None, replace=True, p=None):
        return np.array(a)[_sample_indices(rng, len(a), size, replace, p)]

    if isinstance(a, types.Integer):
        return sample_indices
    return sample_array_elements if isinstance(a, types.Array) or is_absent(size) else sample_list_elements


@jit_cached
def _shuffle_values(rng, values):
    for index in range(len(values) - 1, 0, -1):
        other_index = np.int64(random_interval(rng.bit_generator, index))
        values[index], values[other_index] = values[other_index], values[index]


@overload_method(GeneratorType, "shuffle")
def _overload_shuffle(rng, x):
    """Replace numba's method, which takes eight seconds to compile."""
    if getattr(x, "ndim", 1) != 1:
        raise errors.TypingError("In compiled code, rng.shuffle needs one dimension.")
    return lambda rng, x: _shuffle_values(rng, x)


@overload_method(GeneratorType, "permutation")
def _overload_permutation(rng, x):
    def permute_range(rng, x):
        return rng.permutation(np.arange(x))

    def permute_values(rng, x):
        values = np.asarray(x).copy()
        rng.shuffle(values)
        return values

    return permute_range if isinstance(x, types.Integer) else permute_values
