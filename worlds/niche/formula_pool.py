"""The population of a niche world, in which each distinct program is stored once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.programs import Programs, concatenate_programs, decode_program, find_unique_programs

__all__ = ["FormulaPool"]


class FormulaPool:
    """The distinct programs of a population, and the program and site of each agent.

    Args:
        programs: The initial program of each agent.
        sites: The initial site of each agent.
        variables: The name of each column that programs read.

    Attributes:
        programs: The stored programs.
        program_ids: The serial number of each stored program, in order of creation. Unlike an index into `programs`,
            it identifies a program across generations.
        program_indices: For each agent, an index into `programs`. Every change of population creates a new array.
        sites: The site of each agent.
    """

    program_indices: NDArray[np.intp]
    sites: NDArray[np.intp]

    def __init__(self, programs: Programs, sites: NDArray[np.intp], variables: Sequence[str]) -> None:
        self.programs = programs
        self.program_ids = np.arange(len(programs))
        self._next_id = len(programs)
        self._variables = variables
        self._formula_cache: dict[int, Formula] = {}
        self.replace_population(np.arange(len(programs)), sites)

    def add_programs(self, programs: Programs) -> NDArray[np.intp]:
        """Store `programs`, and return their indices."""
        offsets = np.arange(len(programs))
        indices = len(self.programs) + offsets
        self.programs = concatenate_programs(self.programs, programs)
        self.program_ids = np.concatenate([self.program_ids, self._next_id + offsets])
        self._next_id += len(programs)
        return indices

    def replace_population(self, program_indices: NDArray[np.intp], sites: NDArray[np.intp]) -> None:
        """Set the program and the site of every agent. Unused programs are discarded, and equal ones are merged."""
        used_indices, agent_to_used = np.unique(program_indices, return_inverse=True)
        first_occurrences, used_to_unique = find_unique_programs(self.programs.take(used_indices, axis=0))
        kept_indices = used_indices[first_occurrences]
        self.programs = self.programs.take(kept_indices, axis=0)
        self.program_ids = self.program_ids[kept_indices]
        self.program_indices = used_to_unique[agent_to_used]
        self.sites = sites
        if cache := self._formula_cache:  # a formula keeps its species, which is slow to format for every frame
            kept_items = enumerate(kept_indices.tolist())
            cache = {index: cache[old_index] for index, old_index in kept_items if old_index in cache}
        self._formula_cache = dict(cache)

    def get_formula(self, program_index: int) -> Formula:
        """Return `programs[program_index]` as a formula."""
        if program_index not in self._formula_cache:
            self._formula_cache[program_index] = Formula(decode_program(self.programs[program_index], self._variables))
        return self._formula_cache[program_index]

    def get_species(self) -> NDArray[np.object_]:
        """Return the species of each stored program."""
        return np.array([self.get_formula(index).species for index in range(len(self.programs))], object)

    def compute_coverage(self) -> NDArray[np.intp]:
        """Count the distinct sites that the copies of each stored program occupy."""
        program_count = len(self.programs)
        pair_keys = np.sort(self.sites * program_count + self.program_indices)
        unique_keys = pair_keys[np.diff(pair_keys, prepend=-1) > 0]
        return np.bincount(unique_keys % program_count)

    def find_dominant(self) -> tuple[int, int]:
        """Return the index of the program with the highest coverage, and that coverage. The oldest wins a tie."""
        coverage = self.compute_coverage()
        program_index = np.lexsort([self.program_ids, -coverage])[0]
        return int(program_index), int(coverage[program_index])
