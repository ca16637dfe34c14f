import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnscape.agents import Formula, InputError
from learnscape.agents.formulas.columns import IndicatorVariable
from learnscape.agents.functions import FUNCTIONS

TOKENS = [*'()+-*/^,`"=. e1a²٣', "sin", "**", "==", "9e999"]
LEAVES = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False), st.text(), st.builds(IndicatorVariable, st.text(), st.text())
)


@st.composite
def generate_application(draw, subformulas):
    primitive = draw(st.sampled_from(list(FUNCTIONS.values())))
    arguments = [draw(subformulas) for _ in range(primitive.arity)]
    return Formula.from_function(primitive.name, *arguments)


FORMULAS = st.recursive(LEAVES.map(lambda leaf: Formula((leaf,))), generate_application, max_leaves=12)


@pytest.mark.parametrize(
    "text",
    ["a - b - c", "a/b/c", "-a**2", "2**-a", "a**b**c", "a - -b*c", "1e-3*a + .5", "-2**2 + a", "(a + b)*c", "a"],
)
def test_operator_precedence_matches_python(positive_table, text):
    np.testing.assert_allclose(Formula.parse(text)(positive_table), positive_table.eval(text), rtol=1e-14)


@given(FORMULAS)
def test_formatted_formula_round_trips(formula):
    parsed = Formula.parse(str(formula))
    assert Formula.parse(str(parsed)) == parsed
    if not {FUNCTIONS["negate"], FUNCTIONS["power"]} & set(formula.nodes):  # -(2) and a**2 parse to fewer nodes
        assert parsed == formula


@settings(max_examples=400)
@given(st.one_of(st.text(), st.lists(st.sampled_from(TOKENS)).map("".join)))
def test_arbitrary_text_parses_or_raises_input_error(text):
    try:
        formula = Formula.parse(text)
    except InputError:
        return
    assert Formula.parse(str(formula)) == formula


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(" * 5000 + "a" + ")" * 5000, "nesting"),
        ("-" * 5000 + "a", "nesting"),
        ("a**" * 5000 + "a", "nesting"),
        ("sin(" * 5000, "nesting"),
        ("a+" * 5000 + "a", "5,000 nodes"),
        ("a" * 200_000, "100,000 characters"),
        ("__import__('os')", "Unknown function"),
        ("sine(a)", 'Did you mean "sin"'),
        ("2 a", "an operator"),
        ("a.real", "character 2"),
        ("", "the end"),
    ],
    ids=lambda value: value[:12],
)
def test_invalid_text_raises_descriptive_error(text, message):
    with pytest.raises(InputError, match=message):
        Formula.parse(text)
