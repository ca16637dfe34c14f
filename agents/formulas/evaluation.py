"""Evaluation of programs on data: their values, their errors, and the constants that minimize those errors.

`columns` always has a row for each variable and an entry for each row of the data. A program runs on blocks that fit
in the L1 cache, with a stack of block addresses, so variables are read without copying. The kernels share one file
because numba's disk cache detects changes in one file only.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.alignment import allocate_aligned
from learnscape.agents._base.jit import jit_kernel, jit_no_refcount
from learnscape.agents._base.progress import iterate_chunks
from learnscape.agents._base.simd import LANE_COUNT, create_zero_vector, load_vector, multiply_add, sum_lanes
from learnscape.agents.formulas.programs import (
    CONSTANT_CODE,
    END_CODE,
    FIXED_CONSTANT_FLAG,
    VARIABLE_CODE,
    Program,
    Programs,
)
from learnscape.agents.functions import FUNCTIONS, compile_loop

__all__ = ["DataWindows", "FitResults", "compute_rmse", "evaluate_programs", "fit_programs", "tune_constants"]

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_FLOAT64 = np.dtype(np.float64)
_BLOCK_BYTES = 2048

#: Below this ratio of variance to squared mean, values differ only by rounding error, which a slope would magnify.
_MIN_RELATIVE_VARIANCE = 1e-14
#: Keeps a divisor above zero.
_MIN_DIVISOR = 1e-200

# Levenberg–Marquardt tuning.
_INITIAL_DAMPING = 1e-4
_DAMPING_DECREASE = 0.05  # the factor after an accepted step
_DAMPING_INCREASE = 50  # the factor after a rejected step
_MIN_DAMPING_AFTER_REJECTION = 1e-6
_SCALING_DAMPING = 1e-12  # the slope and the intercept are linear parameters, which need almost none
_RELATIVE_DIFFERENCE_STEP = 1e-7  # of a forward difference
_DIFFERENCE_STEP_AT_ZERO = 1e-9
_CONVERGENCE_TOLERANCE = 1e-3  # of the relative change in the error, times the window length

#: Dispatching a node costs about as much as evaluating it on this many rows.
_NODE_OVERHEAD_ROWS = 16


class DataWindows(NamedTuple):
    """Data on which programs are scored in windows of consecutive entries.

    Attributes:
        columns: A row for each variable.
        target: The values to predict.
        length: The number of entries in a window.
        scaling: Whether a program f is scored as the least-squares intercept + slope·f in each window (Keijzer, 2003).
    """

    columns: Floats
    target: Floats
    length: int
    scaling: bool


class FitResults(NamedTuple):
    """The fit of each program to its window.

    Attributes:
        error: The root mean square error, which is infinite where the program is undefined.
        intercept: The fitted intercept, or 0 without scaling.
        slope: The fitted slope, or 1 without scaling.
    """

    error: Floats
    intercept: Floats
    slope: Floats


class _Workspace(NamedTuple):
    """The memory of the stack machine that runs programs."""

    loop_addresses: Indices  # indexed by `Primitive.code`
    blocks: NDArray[np.floating]  # two blocks for each level of the stack
    stack: Indices  # the address of the block at each level


class _TuningBuffers(NamedTuple):
    """The memory for tuning one program."""

    constant_positions: Indices  # the node index of each tunable constant
    accepted_constants: Floats  # their values after the last accepted step
    values: Floats  # the program's values in the window
    jacobian: Floats  # a row for each constant, then for the slope and intercept if there is scaling, then residuals
    gram_matrix: Floats  # of the rows of `jacobian`
    cholesky_factor: Floats
    step: Floats


def compute_rmse(residuals: ArrayLike) -> float:
    """Compute the root mean square of `residuals` without squaring them, which could overflow."""
    residuals = np.asarray(residuals)
    return float(np.hypot.reduce(residuals, initial=0) / np.sqrt(len(residuals)))


def evaluate_programs(programs: Programs, columns: NDArray[np.floating]) -> NDArray[Any]:
    """Return a row of values for each of `programs`, in the precision of `columns`."""
    values = np.empty((len(programs), columns.shape[1]), columns.dtype)
    workspace = _allocate_workspace(programs, columns.dtype)
    columns = np.require(columns, requirements=["C", "W"])
    for chunk in iterate_chunks("Evaluating formulas", len(programs), _estimate_run_cost(programs, columns.shape[1])):
        _evaluate_all(programs[chunk], workspace, columns, values[chunk])
    return values


def fit_programs(
    programs: Programs, program_indices: Indices, window_starts: Indices, windows: DataWindows
) -> FitResults:
    """For each i, fit `programs[program_indices[i]]` to the window that begins at `window_starts[i]`."""
    results = np.empty((len(FitResults._fields), len(program_indices)))
    values = np.empty(windows.length)
    last_jobs = np.full(len(programs), -1)
    workspace = _allocate_workspace(programs, _FLOAT64)
    for jobs in iterate_chunks("Scoring formulas", len(program_indices), _estimate_run_cost(programs, windows.length)):
        _fit_all(
            programs,
            workspace,
            program_indices[: jobs.stop],
            window_starts,
            jobs.start,
            windows,
            values,
            last_jobs,
            results,
        )
    return FitResults(*results)


def tune_constants(programs: Programs, window_starts: Indices, windows: DataWindows, step_count: int) -> None:
    """Tune the constants of each program to its window in place, by up to `step_count` Levenberg–Marquardt steps."""
    max_constant_count = int((programs["code"] == CONSTANT_CODE).sum(axis=1).max(initial=0))
    row_count = max_constant_count + 3  # with the slope, the intercept and the residuals
    buffers = _TuningBuffers(
        constant_positions=np.empty(row_count, np.intp),
        accepted_constants=np.empty(row_count),
        values=np.empty(windows.length),
        jacobian=np.empty((row_count, windows.length)),
        gram_matrix=np.empty((row_count, row_count)),
        cholesky_factor=np.empty((row_count, row_count)),
        step=np.empty(row_count),
    )
    workspace = _allocate_workspace(programs, _FLOAT64)
    program_cost = step_count * (max_constant_count + 1) * _estimate_run_cost(programs, windows.length)
    for chunk in iterate_chunks("Tuning constants", len(programs), program_cost):
        _tune_all(programs[chunk], workspace, window_starts[chunk], windows, step_count, buffers)


def _estimate_run_cost(programs: Programs, row_count: int) -> int:
    """Return an upper bound on the elementary operations in one run of one of `programs`."""
    return programs.shape[1] * (row_count + _NODE_OVERHEAD_ROWS)


def _allocate_workspace(programs: Programs, dtype: np.dtype) -> _Workspace:
    """Allocate a workspace for `programs`, and compile the loops of the primitives that they use."""
    is_code_used = np.zeros(len(FUNCTIONS) + 3, np.bool_)  # the two negative codes index the last two entries
    is_code_used[programs["code"]] = True
    loop_addresses = np.zeros(len(FUNCTIONS) + 1, np.intp)
    for primitive in FUNCTIONS.values():
        if is_code_used[primitive.code]:
            loop_addresses[primitive.code] = compile_loop(primitive, dtype).address
    stack_size = programs.shape[1] // 2 + 1
    blocks = allocate_aligned((2 * stack_size, _BLOCK_BYTES // dtype.itemsize), dtype)
    return _Workspace(loop_addresses, blocks, np.empty(stack_size, np.intp))


@intrinsic
def _call_loop(typing_context: Any, loop: Any, output: Any, first: Any, second: Any, row_count: Any) -> Any:
    """Call the compiled loop at the address `loop`, on the blocks at the addresses `output`, `first` and `second`."""

    def generate_call(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        loop_address, *loop_arguments = arguments
        function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in loop_arguments])
        builder.call(builder.inttoptr(loop_address, function_type.as_pointer()), loop_arguments)

    return numba.void(numba.intp, numba.intp, numba.intp, numba.intp, numba.intp), generate_call


@jit_no_refcount
def _run_program(program: Program, workspace: _Workspace, columns: NDArray, start: int, output: NDArray) -> None:
    """Fill `output` with the values of `program`, from entry `start` of `columns` onwards."""
    if len(program) == 1 or program[1].code == END_CODE:
        leaf = program[0]
        for row in range(len(output)):
            output[row] = leaf.value if leaf.code == CONSTANT_CODE else columns[leaf.column, start + row]
        return
    loop_addresses, blocks, stack = workspace
    columns_address = np.intp(columns.ctypes.data)
    blocks_address = np.intp(blocks.ctypes.data)
    output_address = np.intp(output.ctypes.data)
    for block_start in range(0, len(output), blocks.shape[1]):
        row_count = min(blocks.shape[1], len(output) - block_start)
        top = 0
        for position in range(len(program)):
            node = program[position]
            top -= node.arity
            address = blocks_address + 2 * top * _BLOCK_BYTES
            if node.code == VARIABLE_CODE:
                address = columns_address + (node.column * columns.shape[1] + start + block_start) * columns.itemsize
            elif node.code == CONSTANT_CODE:
                value = node.value
                block = blocks[2 * top]
                for row in range(row_count):
                    block[row] = value
            else:
                is_root = position + 1 == len(program) or program[position + 1].code == END_CODE
                if is_root:
                    address = output_address + block_start * output.itemsize
                elif address == stack[top]:
                    address += _BLOCK_BYTES  # a loop that overwrites its own input is not vectorized
                _call_loop(loop_addresses[node.code], address, stack[top], stack[top + node.arity - 1], row_count)
                if is_root:
                    break
            stack[top] = address
            top += 1


@jit_kernel
def _evaluate_all(programs: Programs, workspace: _Workspace, columns: NDArray, values: NDArray) -> None:
    for index in range(len(programs)):
        _run_program(programs[index], workspace, columns, np.intp(0), values[index])


@jit_no_refcount
def _fit_values(values: Floats, target: Floats, scaling: bool) -> tuple[float, float, float]:
    """Return the root mean square error of intercept + slope·values, the intercept and the slope."""
    count = len(values)
    intercept = 0.0
    slope = 1.0
    if scaling:
        value_sums = create_zero_vector()
        target_sums = create_zero_vector()
        for row in range(0, count, LANE_COUNT):
            value_sums = multiply_add(load_vector(values, row, 0.0), 1.0, value_sums)
            target_sums = multiply_add(load_vector(target, row, 0.0), 1.0, target_sums)
        value_mean = sum_lanes(value_sums) / count
        target_mean = sum_lanes(target_sums) / count
        squares = create_zero_vector()
        products = create_zero_vector()
        for row in range(0, count, LANE_COUNT):
            deviations = load_vector(values, row, value_mean)
            squares = multiply_add(deviations, deviations, squares)
            products = multiply_add(deviations, load_vector(target, row, target_mean), products)
        sum_of_squares = sum_lanes(squares)
        values_vary = sum_of_squares > _MIN_RELATIVE_VARIANCE * count * (value_mean * value_mean) + _MIN_DIVISOR
        slope = sum_lanes(products) / sum_of_squares if values_vary else 0.0
        intercept = target_mean - slope * value_mean
    squared_residuals = create_zero_vector()
    for row in range(0, count, LANE_COUNT):
        residuals = multiply_add(load_vector(values, row, 0.0), -slope, load_vector(target, row, intercept))
        squared_residuals = multiply_add(residuals, residuals, squared_residuals)
    squared_error = sum_lanes(squared_residuals)
    error = math.sqrt(squared_error / count) if squared_error < math.inf else math.inf
    return error, intercept, slope


@jit_kernel
def _fit_all(
    programs: Programs,
    workspace: _Workspace,
    program_indices: Indices,
    window_starts: Indices,
    first_job: int,
    windows: DataWindows,
    values: Floats,
    last_jobs: Indices,
    results: Floats,
) -> None:
    """Fill a column of `results` for each job from `first_job`. `last_jobs` holds each program's last job, or −1."""
    columns, target, length, scaling = windows
    for job in range(first_job, len(program_indices)):
        program_index = program_indices[job]
        start = window_starts[job]
        last_job = last_jobs[program_index]
        if last_job >= 0 and window_starts[last_job] == start:  # a tournament often has copies of one program
            result = results[0, last_job], results[1, last_job], results[2, last_job]
        else:
            _run_program(programs[program_index], workspace, columns, start, values)
            result = _fit_values(values, target[start : start + length], scaling)
        results[0, job], results[1, job], results[2, job] = result
        last_jobs[program_index] = job


@jit_no_refcount
def _compute_gram_matrix(rows: Floats, row_count: int, gram_matrix: Floats) -> None:
    """Fill the lower triangle of `gram_matrix` with the dot products of the first `row_count` of `rows`."""
    for i in range(row_count):
        for j in range(i + 1):
            total = create_zero_vector()
            for k in range(0, rows.shape[1], LANE_COUNT):
                total = multiply_add(load_vector(rows[i], k, 0.0), load_vector(rows[j], k, 0.0), total)
            gram_matrix[i, j] = sum_lanes(total)


@jit_no_refcount
def _solve_normal_equations(
    gram_matrix: Floats, parameter_count: int, constant_count: int, damping: float, factor: Floats, step: Floats
) -> None:
    """Solve (JᵀJ + damping·diag JᵀJ)·step = Jᵀr by Cholesky factorization. Jᵀr is the row after JᵀJ."""
    for i in range(parameter_count + 1):
        for j in range(min(i + 1, parameter_count)):
            total = gram_matrix[i, j]
            if i == j:
                total += total * (damping if i < constant_count else _SCALING_DAMPING) + _MIN_DIVISOR
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(total) if i == j else total / factor[j, j]
    for i in range(parameter_count - 1, -1, -1):
        total = factor[parameter_count, i]
        for k in range(i + 1, parameter_count):
            total -= factor[k, i] * step[k]
        step[i] = total / factor[i, i]


@jit_no_refcount
def _find_tunable_constants(program: Program, positions: Indices) -> int:
    """Write the node indices of the constants that are not fixed to `positions`, and return their number."""
    count = 0
    for position in range(len(program)):
        if program[position].code == CONSTANT_CODE and program[position].column != FIXED_CONSTANT_FLAG:
            positions[count] = position
            count += 1
    return count


@jit_no_refcount
def _compute_jacobian(
    program: Program,
    positions: Indices,
    workspace: _Workspace,
    columns: Floats,
    start: int,
    slope: float,
    values: Floats,
    jacobian: Floats,
) -> None:
    """Differentiate intercept + slope·values by the constants at `positions`, by the slope and by the intercept."""
    for j in range(len(positions)):
        node = program[positions[j]]
        constant = node.value
        difference_step = _RELATIVE_DIFFERENCE_STEP * abs(constant) if constant else _DIFFERENCE_STEP_AT_ZERO
        node.value += difference_step
        _run_program(program, workspace, columns, start, jacobian[j])
        node.value = constant
        scale = slope / difference_step
        for row in range(len(values)):
            jacobian[j, row] = (jacobian[j, row] - values[row]) * scale
    for row in range(len(values)):
        jacobian[len(positions), row] = values[row]
        jacobian[len(positions) + 1, row] = 1.0


@jit_no_refcount
def _tune_program(
    program: Program, workspace: _Workspace, start: int, windows: DataWindows, step_count: int, buffers: _TuningBuffers
) -> None:
    constant_positions, accepted_constants, values, jacobian, gram_matrix, cholesky_factor, step = buffers
    constant_count = _find_tunable_constants(program, constant_positions)
    if constant_count == 0:
        return
    positions = constant_positions[:constant_count]
    target = windows.target[start : start + windows.length]
    _run_program(program, workspace, windows.columns, start, values)
    error, intercept, slope = _fit_values(values, target, windows.scaling)
    if error == math.inf:
        return
    parameter_count = constant_count + 2 if windows.scaling else constant_count
    damping = _INITIAL_DAMPING
    is_accepted = True
    for _ in range(step_count):
        if is_accepted:
            for j in range(constant_count):
                accepted_constants[j] = program[positions[j]].value
            _compute_jacobian(program, positions, workspace, windows.columns, start, slope, values, jacobian)
            for row in range(len(values)):
                jacobian[parameter_count, row] = target[row] - intercept - slope * values[row]
            _compute_gram_matrix(jacobian, parameter_count + 1, gram_matrix)
        _solve_normal_equations(gram_matrix, parameter_count, constant_count, damping, cholesky_factor, step)
        for j in range(constant_count):
            # The last term turns an infinite step into NaN, so that the step is rejected.
            program[positions[j]].value = accepted_constants[j] + step[j] + 0.0 * step[j]
        _run_program(program, workspace, windows.columns, start, values)
        trial_error, trial_intercept, trial_slope = _fit_values(values, target, windows.scaling)
        is_accepted = trial_error < error
        has_converged = abs(trial_error - error) * windows.length < _CONVERGENCE_TOLERANCE * error
        if is_accepted:
            error = trial_error
            intercept = trial_intercept
            slope = trial_slope
            damping *= _DAMPING_DECREASE
        else:
            damping = max(damping * _DAMPING_INCREASE, _MIN_DAMPING_AFTER_REJECTION)
            for j in range(constant_count):
                program[positions[j]].value = accepted_constants[j]
        if has_converged:
            break


@jit_kernel
def _tune_all(
    programs: Programs,
    workspace: _Workspace,
    window_starts: Indices,
    windows: DataWindows,
    step_count: int,
    buffers: _TuningBuffers,
) -> None:
    for index in range(len(programs)):
        _tune_program(programs[index], workspace, window_starts[index], windows, step_count, buffers)
