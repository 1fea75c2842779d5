"""Feeding one of d3rlpy's logger adapters, without the lines that its own logger prints."""

from datetime import datetime
from typing import Any, Self

from d3rlpy.algos import QLearningAlgoBase
from d3rlpy.base import LearnableConfigWithShape
from d3rlpy.logging import LoggerAdapterFactory, NoopAdapterFactory


class Recorder:
    def __init__(
        self,
        algo: QLearningAlgoBase[Any, Any],
        factory: LoggerAdapterFactory | None,
        name: str | None,
        with_timestamp: bool,
        n_steps_per_epoch: int,
    ) -> None:
        stamp = datetime.now().strftime("_%Y%m%d%H%M%S") if with_timestamp else ""
        name = (name or type(algo).__name__) + stamp
        self.algo = algo
        self.adapter = (factory or NoopAdapterFactory()).create(algo, name, n_steps_per_epoch)

    def __enter__(self) -> Self:
        impl = self.algo.impl
        assert impl is not None
        config = LearnableConfigWithShape(
            impl.observation_shape, impl.action_size, self.algo.config
        )
        self.adapter.write_params(config.serialize_to_dict())
        return self

    def __exit__(self, *error: object) -> None:
        self.adapter.close()

    def write(self, epoch: int, step: int, metrics: dict[str, float], save: bool = False) -> None:
        self.adapter.before_write_metric(epoch, step)
        for name, value in metrics.items():
            self.adapter.write_metric(epoch, step, name, value)
        self.adapter.after_write_metric(epoch, step)
        if save:
            self.adapter.save_model(step, self.algo)
