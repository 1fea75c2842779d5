"""A torch function of one row, recorded once and replayed in NumPy.

On one row the cost is that of the calls, and NumPy's are the cheaper. The recording also leaves out
all that does not depend on the row. A function that makes a call with no counterpart here, as one
that branches on its input does, cannot be recorded.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor
from torch.overrides import TorchFunctionMode

Array = NDArray[Any]
Call = Callable[..., Any]


def _addmm(x: Array, y: Array, z: Array, **factors: float) -> Any:
    return factors["beta"] * x + factors["alpha"] * y.dot(z) if factors else x + y.dot(z)


def _pad(x: Array, pad: tuple[int, int], mode: str, value: float | None) -> Array:
    (before, after), width = pad, x.shape[-1]
    padded = np.full((*x.shape[:-1], before + width + after), value or 0.0)
    padded[..., before : before + width] = x
    return padded


def _topk(x: Array, k: int, dim: int) -> tuple[Array, Array]:
    indices = (-x).argsort(dim)[:, :k]
    return x[:, indices[0]], indices


def _in_torch(function: Call, *arrays: Array) -> Array:
    return function(*map(torch.from_numpy, arrays)).numpy()  # type: ignore[no-any-return]


# Each covers the uses that our policies make of the call, and `record` checks the outcome.
_OPERATORS = "add", "sub", "mul", "neg", "ge", "gt", "le", "lt", "and_", "invert", "getitem"
_COUNTERPARTS: dict[str, Call] = {
    **{name.strip("_"): getattr(operator, name) for name in _OPERATORS},
    **{name: getattr(np, name) for name in ("abs", "exp2", "log", "tanh", "minimum", "maximum")},
    "rsub": lambda x, y: y - x,
    "div": operator.truediv,
    "rdiv": lambda x, y: y / x,
    "mm": np.ndarray.dot,
    "matmul": np.ndarray.dot,
    "where": np.where,
    "sigmoid": expit,
    "clamp_min": np.maximum,
    "clamp_max": np.minimum,
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "masked_fill": lambda x, mask, value: np.where(mask, value, x),
    "addcmul": lambda x, y, z: x + y * z,
    "addcdiv": lambda x, y, z: x + y / z,
    "addmm": _addmm,
    "linear": lambda x, weight, bias: x.dot(weight.T) + bias,
    "sum": lambda x, dim, keepdim=False: np.add.reduce(x, dim, keepdims=keepdim),
    "amax": lambda x, dim, keepdim=False: np.maximum.reduce(x, dim, keepdims=keepdim),
    "argmax": lambda x, dim, keepdim=False: x.argmax(dim, keepdims=keepdim),
    "cat": lambda parts, dim=0: np.concatenate(parts, dim),
    "stack": lambda parts: np.array(parts),
    "unbind": lambda x, dim=0: tuple(np.rollaxis(x, dim)),
    "flip": lambda x, dim: x[(slice(None),) * dim + (slice(None, None, -1),)],
    "flatten": lambda x, start: x.reshape(*x.shape[:start], -1),
    "float": lambda x: x.astype(np.float32),
    "t": np.ndarray.transpose,
    "linalg_inv_ex": lambda x: (np.linalg.inv(x), 0),
    "gather": lambda x, dim, index: x[:, index[0]],
    "pad": _pad,
    "topk": _topk,
}


class _Recorder(TorchFunctionMode):
    """Lists steps. Each puts a call's result into one slot of `values`, from some of the others."""

    def __init__(self, row: Tensor) -> None:
        super().__init__()
        self.values: list[Any] = [None]
        self.steps: list[tuple[int, Call, list[int]]] = []
        self.slots = {row: 0}  # of the tensors that depend on the row

    def __torch_function__(
        self, func: Call, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = func.__name__.strip("_"), kwargs or {}
        result = func(*args, **kwargs)
        if self._varies(list(kwargs.values())):
            raise TypeError("only positional arguments may depend on the row")
        about_shape = name in ("get", "len") and not isinstance(result, Tensor)
        unchanged = name == "to" and result is args[0]
        if self._varies(args) and not (about_shape or unchanged or name == "ones_like"):
            ours = getattr(func, "__module__", "").startswith("driftrl.")
            call = partial(_in_torch, func) if ours else _COUNTERPARTS[name]
            slot = self._step(partial(call, **kwargs) if kwargs else call, *map(self.slot, args))
            if isinstance(result, Tensor):
                self.slots[result] = slot
            else:
                for k, part in enumerate(result):
                    self.slots[part] = self._step(operator.itemgetter(k), slot)
        return result

    def slot(self, value: Any) -> int:
        if not self._varies(value):
            self.values.append(_constant(value))
            return len(self.values) - 1
        if isinstance(value, Tensor):
            return self.slots[value]
        return self._step(lambda *parts: parts, *map(self.slot, value))

    def _step(self, call: Call, *sources: int) -> int:
        self.steps.append((self.slot(None), call, list(sources)))
        return self.steps[-1][0]

    def _varies(self, value: Any) -> bool:
        if isinstance(value, tuple | list):
            return any(map(self._varies, value))
        return isinstance(value, Tensor) and value in self.slots


def _constant(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(map(_constant, value))
    if isinstance(value, float):  # NumPy would convert it at each call
        return np.array(value)
    return value.numpy(force=True).copy() if isinstance(value, Tensor) else value


def record(function: Callable[[Tensor], Tensor], examples: Tensor) -> Call | None:
    """`function` on arrays (1, width), or None unless that reproduces it on each example row."""
    row = examples[:1].clone()
    try:
        with torch.inference_mode(), _Recorder(row) as recorder:
            output = function(row)
        replay = _replayer(recorder, recorder.slot(output))
        actual = np.concatenate([replay(example[None]) for example in examples.numpy()])
    except Exception:  # a user's features may make any call, with any arguments
        return None
    return replay if np.allclose(actual, function(examples).numpy(force=True), atol=0) else None


def _replayer(recorder: _Recorder, output: int) -> Callable[[Array], Array]:
    blank = recorder.values
    steps = [
        (slot, call, operator.itemgetter(*sources), len(sources) > 1)
        for slot, call, sources in recorder.steps
    ]

    @np.errstate(all="ignore")  # as in torch
    def replay(row: Array) -> Array:
        values = [row, *blank[1:]]
        for slot, call, fetch, several in steps:
            values[slot] = call(*fetch(values)) if several else call(fetch(values))
        return values[output]

    return replay
