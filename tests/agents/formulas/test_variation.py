import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import Formula
from learnscape.agents.formulas.programs import count_nodes, decode_program
from learnscape.agents.formulas.variation import VariationOperators
from learnscape.agents.functions import FUNCTIONS


@given(st.integers(0, 2**32), st.sampled_from([["sin"], ["subtract"], ["add", "multiply", "exp"]]))
def test_variation_respects_primitive_set_and_size_limit(seed, function_names):
    primitives = [FUNCTIONS[name] for name in function_names]
    variation = VariationOperators(primitives, variable_count=2, max_size=15, rng=np.random.default_rng(seed))
    programs = variation.grow_programs(20, depth=3)
    if function_names == ["subtract"]:
        assert (count_nodes(programs) == 15).all()
    for _ in range(10):
        programs = variation.mutate_programs(variation.cross_programs(programs, programs[::-1].copy()))
    for program in programs:
        formula = Formula(decode_program(program, ["a", "b"]))
        assert Formula.parse(str(formula)) == formula
        assert {node for node in formula.nodes if not isinstance(node, float)} <= {*primitives, "a", "b"}
