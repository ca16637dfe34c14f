import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import InputError
from learnscape.agents._base.validation import build_from_spec, check_integer, check_number, match_choice, parse_spec


def test_spec_is_split_into_a_name_and_literal_parameters():
    assert parse_spec(" x-y ( a=1, b='t', c=[0.5, 1], d=word, e=true, f=-2e-3)") == (
        "x-y",
        {"a": 1, "b": "t", "c": [0.5, 1], "d": "word", "e": True, "f": -0.002},
    )


@pytest.mark.parametrize(
    "text",
    ["f(1)", "f(a=1", "f(a=1, a=2)", "f(a=g())", "f(a=1)(b=2)", "f(a=1) + 1", "f(a=" + "[" * 900 + ")", "f" * 3000],
)
def test_invalid_spec_is_refused(text):
    with pytest.raises(InputError, match=r"Cannot parse|limit"):
        parse_spec(text)


@given(st.text("f(a=1,)[]{}:'-*. \0\n", max_size=20))
def test_any_text_builds_or_is_refused(text):
    try:
        built = build_from_spec("task", f"f({text}", {"f": lambda a=0: ("built", a)})
    except InputError as error:
        assert "Cannot parse" in str(error) or "Unknown parameter" in str(error)
    else:
        assert built[0] == "built"


def test_misspelled_choice_gets_a_suggestion():
    assert match_choice("graph", "Small_World ", ["ring", "small-world"]) == "small-world"
    with pytest.raises(InputError, match=r'Unknown graph "rnig"\. Did you mean "ring"'):
        match_choice("graph", "rnig", ["ring", "small-world"])


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "many", None, True, -1, [1]])
def test_invalid_number_raises_an_error_that_names_the_parameter(value):
    with pytest.raises(InputError, match="size must be"):
        check_number("size", value, 0)


def test_integers_keep_every_digit():
    assert check_integer("seed", 2**64 + 1) == 2**64 + 1
    assert check_integer("seed", "12") == 12
    assert check_integer("steps", 1e3) == 1000
    with pytest.raises(InputError, match="integer"):
        check_integer("steps", 1.5)
