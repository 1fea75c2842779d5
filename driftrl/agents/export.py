"""The greedy policy as a file that runs without driftrl."""

import copy
import logging
import os
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch

from driftrl.agents.solution import Solution
from driftrl.files import atomic_path


def export_policy(solution: Solution, path: str | os.PathLike[str]) -> None:
    """Write ONNX or a torch.export program, from float64 `states` (n, d) to `actions`."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".onnx", ".pt2", ".pt"):
        raise ValueError(f"cannot export a policy to {path}: it must end in .onnx, .pt2 or .pt")
    if suffix == ".onnx" and not (find_spec("onnx") and find_spec("onnxscript")):
        raise ImportError("ONNX export needs the onnx extra: pip install '.[onnx]'")
    policy = copy.deepcopy(solution).cpu().eval().requires_grad_(False)
    for buffer in policy.buffers():  # torch.export warns of any that is a view of another
        buffer.data = buffer.clone(memory_format=torch.contiguous_format)
    example = policy.units.state[0].repeat(3, 1)
    with atomic_path(path) as draft, warnings.catch_warnings():
        for category in DeprecationWarning, FutureWarning:  # torch's, about its own insides
            warnings.simplefilter("ignore", category)
        program = torch.export.export(
            policy, (example,), dynamic_shapes=({0: torch.export.Dim("n")},)
        )
        if suffix != ".onnx":
            with draft.open("wb") as file:
                torch.export.save(program, file)
            return
        logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)
        torch.onnx.export(
            program,
            f=draft,
            input_names=["states"],
            output_names=["actions"],
            dynamic_shapes=({0: torch.export.Dim("n")},),
            external_data=False,
            verbose=False,
        )
