"""Replays a vectorised function on one row with Python floats.

On one row NumPy's cost per call is some twenty times that of the arithmetic. So the function is run
once on object arrays of symbols, which write down each operation, and that record is compiled. A
function that cannot be recorded, such as one that branches on its input, simply stays in NumPy.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from driftrl.envs.checks import Array

_MAX_OPERATIONS = 400  # beyond this, NumPy is as quick
_FUNCTIONS = ("exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_OPERATORS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "truediv": "{} / {}",
    "pow": "math.pow({}, {})",
}


class _Symbol:
    """A variable in the record. NumPy calls the method `exp` of an object for np.exp, and so on."""

    def __init__(self, name: str, lines: list[str]) -> None:
        self.name, self.lines = name, lines

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("a branch on the input cannot be recorded")

    __bool__ = __eq__ = __ne__ = _refuse


def _text(operand: Any) -> str:
    return operand.name if isinstance(operand, _Symbol) else f"({float(operand)!r})"


def _operation(template: str, reflected: bool = False) -> Callable[..., Any]:
    def record(self: _Symbol, *others: Any) -> Any:
        if others and isinstance(others[0], np.ndarray):
            return NotImplemented  # the array then applies the operation to each of its elements
        if len(self.lines) >= _MAX_OPERATIONS:
            raise TypeError("too long to be worth recording")
        operands = (*others, self) if reflected else (self, *others)
        result = _Symbol(f"t{len(self.lines)}", self.lines)
        self.lines.append(f"{result.name} = {template.format(*map(_text, operands))}")
        return result

    return record


_METHODS = {
    "__neg__": _operation("-{}"),
    "__abs__": _operation("abs({})"),
    "conjugate": lambda self: self,
    **{name: _operation(f"math.{name}({{}})") for name in _FUNCTIONS},
    **{f"__{name}__": _operation(text) for name, text in _OPERATORS.items()},
    **{f"__r{name}__": _operation(text, reflected=True) for name, text in _OPERATORS.items()},
}
for _name, _method in _METHODS.items():
    setattr(_Symbol, _name, _method)


def _compile(function: Callable[..., Array], widths: Sequence[int]) -> Callable[..., list[float]]:
    lines: list[str] = []
    rows = [[_Symbol(f"a{i}_{j}", lines) for j in range(n)] for i, n in enumerate(widths)]
    outputs = np.ravel(function(*(np.array([row], dtype=object) for row in rows)))
    body = [f"[[{', '.join(map(_text, row))}]] = a{i}" for i, row in enumerate(rows)]
    body += [*lines, f"return [{', '.join(map(_text, outputs))}]"]
    header = f"def replay({', '.join(f'a{i}' for i in range(len(rows)))}):"
    scope: dict[str, Any] = {"math": math}
    exec("\n    ".join([header, *body]), scope)  # the text holds only the names and floats above
    replay: Callable[..., list[float]] = scope["replay"]
    return replay


class OneRow:
    """A pure `function` of (n, width) arrays, called on nested lists of shape (1, width).

    The recording is used only if it reproduces the function on the rows of `examples`. A call
    returns the row's outputs as floats, or None where the caller should use `function` itself.
    """

    def __init__(self, function: Callable[..., Array], examples: Sequence[Array]) -> None:
        self._replay: Callable[..., list[float]] | None = None
        expected = function(*examples).reshape(len(examples[0]), -1)
        try:
            replay = _compile(function, [example.shape[1] for example in examples])
            actual = [replay(*([r.tolist()] for r in row)) for row in zip(*examples, strict=True)]
            if (np.abs(actual - expected) <= 1e-9 * np.abs(expected).max(axis=0)).all():
                self._replay = replay
        except Exception:  # a user's function may reject symbols in any way it likes
            return

    def __call__(self, *rows: list[list[float]]) -> list[float] | None:
        try:
            return self._replay(*rows) if self._replay else None
        except ArithmeticError, ValueError:  # where NumPy would give NaN or an infinity
            return None
