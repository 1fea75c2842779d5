"""The implementation object through which d3rlpy, and FQE in particular, reaches a fit."""

from typing import BinaryIO

from d3rlpy.algos import QLearningAlgoImplBase
from d3rlpy.torch_utility import Modules, TorchMiniBatch
from d3rlpy.types import Shape, TorchObservation
from torch import Tensor

from driftrl.agents import storage

NOT_FITTED = "the agent has not been fitted: call fit(dataset) first"
OFFLINE_ONLY = "Sobolev-prox solves for a whole log at once: collect a dataset and call fit"


class SobolevImpl(QLearningAlgoImplBase):
    def __init__(self, observation_shape: Shape, action_size: int, device: str) -> None:
        super().__init__(observation_shape, action_size, Modules(), device)
        self.result: storage.Fitted | None = None

    @property
    def fitted(self) -> storage.Fitted:
        if self.result is None:
            raise RuntimeError(NOT_FITTED)
        return self.result

    def inner_update(self, batch: TorchMiniBatch, grad_step: int) -> dict[str, float]:
        raise NotImplementedError(OFFLINE_ONLY)

    def inner_predict_best_action(self, x: TorchObservation) -> Tensor:
        assert isinstance(x, Tensor)
        return self.fitted.solution.forward(x)

    def inner_sample_action(self, x: TorchObservation) -> Tensor:
        return self.inner_predict_best_action(x)

    def inner_predict_value(self, x: TorchObservation, action: Tensor) -> Tensor:
        assert isinstance(x, Tensor)
        action = action.double() if action.is_floating_point() else action.reshape(-1)
        return self.fitted.solution.action_value(x, action).to(x.dtype)

    def save_model(self, f: BinaryIO) -> None:
        storage.write(self.fitted, f)

    def load_model(self, f: BinaryIO) -> None:
        self.result = storage.read(f, self.device)
