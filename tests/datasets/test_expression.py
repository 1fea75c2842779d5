import numpy as np
import pytest

from driftrl.datasets.tables.expression import Expression

COLUMNS = {"y": 3.0, "Flow (l/s)": 2.0, "lambda": 5.0, "e": 7.0, 'a"^b': 11.0}


def evaluate(text):
    values = {i: np.full(2, value) for i, value in enumerate(COLUMNS.values())}
    return np.broadcast_to(Expression(text, list(COLUMNS))(values), 2)[0]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-(y - 1)^2", -4),
        ("-y^2", -9),
        ("-Y**2", -9),
        ("2^3^2", 512),
        ("2 * y^2 + 1", 19),
        ("2^-1", 0.5),
        ("1/2*y", 1.5),
        ("\u2212y + 1e1 + .5 + 07", 14.5),
        ('"flow (l/s)" * lambda + e', 17),
        ('"a""^b"^2', 121),
        ("-(y > 2) - (y <= 2)", -1),
        ("max(y, 4) + ABS(-y) + cos(pi)", 6),
    ],
)
def test_an_expression_reads_as_mathematics(text, value):
    assert evaluate(text) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("z + 1", "no column 'z'"),
        ("2 y", "write products with"),
        ("y +", "not a well-formed"),
        ("y # 2", "not a well-formed"),
        ("y; 1", "not a well-formed"),
        ("", "not a well-formed"),
        ("print(y)", "print is not one of the functions"),
        ("y.y", "not available"),
        ("y[0]", "not available"),
        ("y % 2", "in the reward"),
        ("exp(y, y)", "takes 1 argument"),
        ("1 < y < 4", r"\(a < x\) \* \(x < b\)"),
    ],
)
def test_anything_else_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        evaluate(text)
