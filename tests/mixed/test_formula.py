import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.training.mixed.formula import parse

COLUMNS = ["y", "a", "b", "class", "veh.age", "no claims", "g", "h"]


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("y~1", "y ~ 1"),
        ("y ~ a*b + class", "y ~ a + b + class + a:b"),
        ("y ~ (a + b):g - b:g + a + a", "y ~ a + a:g"),
        ("y ~ (1|g/h) + veh.age + `no claims`", "y ~ veh.age + no claims + (1|g) + (1|g:h)"),
        ("y ~ . - a - `no claims` + (1 | g)", "y ~ b + class + veh.age + h + (1|g)"),
        ("y ~ spline(log(a)) + trig(b, 3)", "y ~ spline(log(a)) + trig(b, 3)"),
    ],
)
def test_formulas_expand_as_in_r(text, expanded):
    assert str(parse(text, COLUMNS)) == expanded


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ clas", "no column 'clas': did you mean 'class'"),
        ("y ~ a + (b|g)", "random effects are intercepts"),
        ("y ~ a - 1", "always has an intercept"),
        ("y ~ a + y", "both sides"),
        ("y ~ print(a)", "cannot call 'print'"),
        ("y ~ log('a')", "cannot read"),
        ("a + b", "cannot read"),
    ],
)
def test_a_wrong_formula_is_refused_with_its_cause(text, message):
    with pytest.raises(RoadpulseError, match=message):
        parse(text, COLUMNS)


@given(st.lists(st.sampled_from([*"abg+*:/()|,1-. ", "log(", "(1|", "trig("]), max_size=8))
def test_any_text_is_refused_or_parses_to_a_formula_that_prints_itself(pieces):
    formula = None
    with contextlib.suppress(RoadpulseError):
        formula = parse("y ~ a" + "".join(pieces), ["y", "a", "b", "g"])
    assert formula is None or parse(str(formula), ["y", "a", "b", "g"]) == formula
