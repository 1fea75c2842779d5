"""A fitted agent as tensors and JSON, inside d3rlpy's own file."""

import json
import pickle
from dataclasses import asdict, dataclass
from typing import IO, Any, NoReturn

import torch
from d3rlpy.serializable_config import CONFIG_STORAGE
from torch import Tensor

from driftrl.agents.actions import Actions, BoxActions, FewActions, FiniteActions
from driftrl.agents.behaviour import behaviour_model
from driftrl.agents.features import Basis, FunctionClass
from driftrl.agents.solution import Solution
from driftrl.agents.summary import FitSummary
from driftrl.agents.units import Units

FORMAT_VERSION = 1
_CLASSES = CONFIG_STORAGE[FunctionClass]


@dataclass(frozen=True)
class Labels:
    """The user's own words and numbers for the log that was fitted."""

    levels: list[list[float]] | None
    state_names: list[str] | None
    action_names: list[str] | None
    state_range: list[list[float]]


@dataclass(frozen=True, eq=False)
class Fitted:
    solution: Solution
    features: FunctionClass
    summary: FitSummary
    labels: Labels


def write(fitted: Fitted, file: IO[bytes]) -> None:
    solution = fitted.solution
    actions = solution.behaviour.actions
    description = {
        "features": _CLASSES.encoder(fitted.features),
        "behaviour_features": _CLASSES.encoder(solution.behaviour.features),
        "degree": actions.degree if isinstance(actions, BoxActions) else None,
        "optimal": solution.optimal,
        "summary": asdict(fitted.summary),
        "labels": asdict(fitted.labels),
    }
    tensors = dict(solution.state_dict())
    stored = {"format": FORMAT_VERSION, "description": json.dumps(description), "tensors": tensors}
    torch.save(stored, file)


def read(file: IO[bytes], device: str) -> Fitted:
    stored = torch.load(file, map_location="cpu", weights_only=True)
    if stored.get("format") != FORMAT_VERSION:
        raise ValueError(
            f"this agent has format version {stored.get('format')}, and this release of driftrl "
            f"reads version {FORMAT_VERSION}"
        )
    description, tensors = json.loads(stored["description"]), stored["tensors"]
    features = _function_class(description["features"])
    edges: Tensor = tensors["edges"]
    actions: Actions
    if "behaviour.actions.points" in tensors:
        actions = FewActions(tensors["behaviour.actions.points"])
    elif description["degree"] is None:
        actions = FiniteActions(tensors["behaviour.actions.contrasts"])
    else:
        actions = BoxActions(tensors["behaviour.actions.bounds"], description["degree"])
    solution = Solution(
        Units(*(tensors[f"units.{name}"] for name in ("warp", "state", "reward", "time"))),
        Basis(features.create(edges, torch.Generator().manual_seed(0)), edges),
        behaviour_model(actions, _function_class(description["behaviour_features"]), edges),
        edges,
        description["optimal"],
    )
    for name, tensor in solution.state_dict(keep_vars=True).items():
        tensor.data = tensors[name]  # the placeholders' shapes need not match
    summary, labels = FitSummary(**description["summary"]), Labels(**description["labels"])
    return Fitted(solution.to(device), features, summary, labels)


def _function_class(description: dict[str, Any]) -> FunctionClass:
    if description["type"] not in _CLASSES.config_list:
        raise ValueError(
            f"it uses the function class {description['type']!r}: register that before loading"
        )
    found = _CLASSES.decoder(description)
    assert isinstance(found, FunctionClass)
    return found


class PlainUnpickler(pickle.Unpickler):
    """Reads d3rlpy's envelope of strings and bytes, and refuses anything that could run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
