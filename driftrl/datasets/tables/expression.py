"""A reward written as mathematics over a table's columns."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from simpleeval import InvalidExpression, SimpleEval

from driftrl.datasets.tables.columns import find, matches
from driftrl.envs.checks import Array

_TOKEN = re.compile(
    r'(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)|"(?P<quoted>([^"]|"")*)"'
    r"|(?P<word>[^\W\d]\w*)(?P<call>\s*\()?"
)
_CONSTANTS = {"pi": np.pi, "e": np.e}
_NODES = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Name, ast.Constant)


def _on_floats(function: np.ufunc) -> Callable[..., Array]:
    """`function`, giving floats, and refusing the extra argument that NumPy would write into."""

    def apply(*arguments: Any) -> Array:
        if len(arguments) != function.nin:
            raise ValueError(f"{function.__name__} takes {function.nin} argument(s)")
        return np.asarray(function(*(np.asarray(a, np.float64) for a in arguments)), np.float64)

    return apply


_OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_UNARY = ("abs", "cos", "exp", "log", "log10", "sign", "sin", "sqrt", "tan", "tanh")
_FUNCTIONS = {"min": np.minimum, "max": np.maximum, **{f: getattr(np, f) for f in _UNARY}}


class Expression:
    """An expression over named columns, in which `^` is a power and `-x^2` is negative.

    Columns are replaced by placeholders before parsing, so their names are never read as code.
    """

    def __init__(self, text: str, names: Sequence[str]) -> None:
        self._text, self._names = text, names
        self.columns: list[int] = []
        code = _TOKEN.sub(self._translate, text.replace("\u2212", "-")).replace("^", "**")
        try:
            if "#" in code:
                raise SyntaxError("# is not an operator")
            self._tree = ast.parse(" ".join(code.split()), mode="eval").body
        except SyntaxError, RecursionError:
            raise self._error(
                "it is not a well-formed expression; write products with *, and put odd column "
                f"names in double quotes. The columns are {list(names)}"
            ) from None
        if any(isinstance(n, ast.Compare) and len(n.ops) > 1 for n in ast.walk(self._tree)):
            raise self._error("write a < x < b as (a < x) * (x < b)")

    def __call__(self, values: Mapping[int, Array]) -> Array:
        """The value in each row, given the columns by position; a scalar if it uses none."""
        evaluator = SimpleEval(
            operators={node: _on_floats(function) for node, function in _OPERATORS.items()},
            functions={name: _on_floats(function) for name, function in _FUNCTIONS.items()},
            names={f"c{column}": values[column] for column in self.columns},
        )
        evaluator.nodes = {node: evaluator.nodes[node] for node in _NODES}
        try:
            with np.errstate(all="ignore"):
                return np.asarray(evaluator.eval(self._text, self._tree), np.float64)
        except (InvalidExpression, ValueError, TypeError, RecursionError) as error:
            raise self._error(str(error)) from None

    def _translate(self, token: re.Match[str]) -> str:
        word = token["word"]
        if token["number"]:
            return f" {token['number']}{'.' * token['number'].isdecimal()} "
        if token["call"]:
            if word.lower() not in _FUNCTIONS:
                raise self._error(f"{word} is not one of the functions {sorted(_FUNCTIONS)}")
            return f" {word.lower()}("
        name = word or token["quoted"].replace('""', '"')
        if word in _CONSTANTS and not matches(self._names, word):
            return f" {_CONSTANTS[word]!r} "
        try:
            self.columns.append(find(self._names, name))
        except ValueError as error:
            raise self._error(f"{error}. Odd column names go in double quotes") from None
        return f" c{self.columns[-1]} "

    def _error(self, cause: str) -> ValueError:
        return ValueError(f"in the reward {self._text!r}: {cause}")
