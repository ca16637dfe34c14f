import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import Formula
from learnscape.agents.formulas.programs import decode_program
from learnscape.agents.formulas.simplification import extract_terms, get_structure_key, simplify_formula
from learnscape.agents.formulas.variation import VariationOperators
from learnscape.agents.functions import FUNCTIONS


@given(seed=st.integers(0, 2**32))
def test_simplification_preserves_values_and_reaches_stable_structure(positive_table, seed):
    table = positive_table.head(30)
    primitives = [FUNCTIONS[name] for name in sorted(set(FUNCTIONS) - {"power", "safe_divide"})]
    variation = VariationOperators(primitives, variable_count=2, max_size=15, rng=np.random.default_rng(seed))
    for program in variation.mutate_programs(variation.grow_programs(10, depth=3)):
        formula = Formula(decode_program(program, ["a", "b"]))
        simplified = simplify_formula(formula)
        expected = formula(table)
        actual = simplified(table)
        if not np.isfinite(actual).any():  # the formula divides by a subexpression that is exactly zero
            continue
        with np.errstate(all="ignore"):
            is_well_conditioned = np.isclose(expected, formula(table * (1 + 1e-9)), rtol=1e-5) & np.isfinite(expected)
        np.testing.assert_allclose(actual[is_well_conditioned], expected[is_well_conditioned], rtol=1e-6, atol=1e-6)
        assert get_structure_key(simplify_formula(simplified)) == get_structure_key(simplified)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + a*2 - b/b", "3*a - 1"),
        ("(2*a + 4)*b/2", "b*(a + 2)"),
        ("exp(a)*exp(b)/exp(a)", "exp(b)"),
        ("sqrt(4*a)**2", "4*a"),
        ("exp(-log(a + 1))", "1/(a + 1)"),
        ("sin(-a)*-1", "sin(a)"),
        ('(mode == "eco")*a + a*(mode == "eco")', '2*a*(mode == "eco")'),
    ],
)
def test_simplification_gives_expected_text(text, expected):
    assert str(simplify_formula(Formula.parse(text))) == expected


def test_indicators_are_distinct_from_each_other_and_from_their_column():
    texts = ["mode", '(mode == "")', '(mode == "eco")', '(mode == "boost")', '(other == "eco")']
    terms = [Formula.parse(text) for text in texts]
    assert extract_terms(Formula.parse(" + ".join(texts))) == dict.fromkeys(terms, 1.0)
    assert len({get_structure_key(term) for term in terms}) == len(terms)
