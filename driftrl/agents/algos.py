"""Sobolev-prox fitted q-learning as d3rlpy algorithms."""

import dataclasses
import io
import math
import os
import pickle
from collections.abc import Callable, Generator, Iterator
from itertools import chain, count
from typing import Any, NoReturn, Self

import numpy as np
from d3rlpy.algos import QLearningAlgoBase
from d3rlpy.base import DeviceArg, LearnableConfigWithShape, register_learnable
from d3rlpy.constants import ActionSpace, LoggingStrategy
from d3rlpy.dataset import ReplayBufferBase
from d3rlpy.logging import LoggerAdapterFactory
from d3rlpy.metrics import EvaluatorProtocol
from d3rlpy.types import Shape
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from driftrl.agents import storage
from driftrl.agents.config import SobolevConfig
from driftrl.agents.export import export_policy
from driftrl.agents.impl import NOT_FITTED, OFFLINE_ONLY, SobolevImpl
from driftrl.agents.inference import act, evaluate
from driftrl.agents.learner import Learner
from driftrl.agents.recording import Recorder
from driftrl.agents.solver import DivergenceError
from driftrl.agents.summary import FitSummary
from driftrl.datasets import Log, LogFolder, as_log
from driftrl.files import atomic_path

Epoch = tuple[int, dict[str, float]]
Data = ReplayBufferBase | Log | LogFolder
Path = str | os.PathLike[str]


class SobolevAlgo(QLearningAlgoBase[SobolevImpl, SobolevConfig]):
    """Learns v and the rescaled advantage q = (Q - v) / eta from a log. States are (n, d)."""

    def inner_create_impl(self, observation_shape: Shape, action_size: int) -> None:
        self._impl = SobolevImpl(observation_shape, action_size, self._device)

    def fit(self, dataset: Data, *args: Any, **options: Any) -> list[Epoch]:
        """Fit afresh, until converged. The options are those of `fitter`."""
        return list(self.fitter(dataset, *args, **options))

    def fitter(  # type: ignore[override]
        self,
        dataset: Data,
        n_steps: int | None = None,
        n_steps_per_epoch: int = 10_000,
        *,
        logging_steps: int = 500,
        logging_strategy: LoggingStrategy = LoggingStrategy.EPOCH,
        experiment_name: str | None = None,
        with_timestamp: bool = True,
        logger_adapter: LoggerAdapterFactory | None = None,
        show_progress: bool = True,
        save_interval: int = 1,
        evaluators: dict[str, EvaluatorProtocol] | None = None,
        callback: Callable[[Self, int, int], None] | None = None,
        epoch_callback: Callable[[Self, int, int], None] | None = None,
    ) -> Generator[Epoch]:
        """As in d3rlpy, where a step is one q step and one prox step over the whole log.

        Without `n_steps` it runs until converged. With it, steps after convergence change nothing.
        The last epoch may be short. Nothing is written unless a `logger_adapter` is given.
        """
        if min(n_steps_per_epoch, 1 if n_steps is None else n_steps) < 1:
            raise ValueError("n_steps and n_steps_per_epoch must be at least 1")
        log = self.read(dataset.sample if isinstance(dataset, LogFolder) else dataset)
        steps = self._steps(
            dataset if isinstance(dataset, LogFolder) else log, n_steps, show_progress
        )
        first = next(steps)  # loggers want a built algorithm
        with Recorder(
            self, logger_adapter, experiment_name, with_timestamp, n_steps_per_epoch
        ) as recorder:
            for metrics, last in chain([first], steps):
                step = self._grad_step
                epoch = math.ceil(step / n_steps_per_epoch)
                if logging_strategy == LoggingStrategy.STEPS and step % logging_steps == 0:
                    recorder.write(epoch, step, metrics)
                if callback:
                    callback(self, epoch, step)
                if last or step % n_steps_per_epoch == 0:
                    if epoch_callback:
                        epoch_callback(self, epoch, step)
                    for name, evaluator in (evaluators or {}).items():
                        metrics[name] = evaluator(self, dataset)  # type: ignore[arg-type]
                    recorder.write(epoch, step, metrics, save=epoch % save_interval == 0)
                    yield epoch, metrics

    def _steps(
        self, log: Log | LogFolder, n_steps: int | None, show_progress: bool
    ) -> Iterator[tuple[dict[str, float], bool]]:
        """Each step's metrics, and whether it is the last. Divergence leaves the agent unfitted."""
        hidden = None if show_progress else True  # None shows the bar in a terminal only
        with tqdm(
            range(n_steps) if n_steps else count(), "Fitting", leave=False, disable=hidden
        ) as bar:
            learner = Learner(log, self._config, self._device, n_steps)
            self._impl = impl = SobolevImpl(*learner.shape, self._device)
            for done in bar:
                try:
                    impl.result, metrics = learner.step()
                except DivergenceError:
                    self._impl = None
                    raise
                self._grad_step = done + 1
                last = learner.done if n_steps is None else self._grad_step == n_steps
                yield metrics, last
                if last:
                    return

    def read(self, dataset: ReplayBufferBase | Log) -> Log:
        """The dataset's log, once it is known to agree with the config."""
        config = self._config
        log = as_log(dataset, config.beta, config.eta)
        if not isinstance(config, right := config_for(log)):
            raise ValueError(f"the dataset's actions are {log.action_space}: use {right.__name__}")
        rate = log.beta * log.eta
        if config.gamma is not None and not math.isclose(
            -math.log(config.gamma), rate, rel_tol=0.01
        ):
            raise ValueError(
                f"gamma = {config.gamma} contradicts exp(-beta eta) = {math.exp(-rate):.8g}"
            )
        return log

    def fit_online(self, *args: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(OFFLINE_ONLY)

    def update(self, batch: Any) -> NoReturn:
        raise NotImplementedError(OFFLINE_ONLY)

    @property
    def fitted(self) -> storage.Fitted:
        if self._impl is None:
            raise RuntimeError(NOT_FITTED)
        return self._impl.fitted

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        """The greedy actions: int64 indices (n,), or float32 (n, m) in a Box."""
        return act(self.fitted, x)

    def sample_action(self, x: ArrayLike) -> NDArray[Any]:
        return self.predict(x)

    def value(self, x: ArrayLike) -> NDArray[np.float64]:
        """v_eta: the value of one step of the behaviour policy, and the best policy after it."""
        solution = self.fitted.solution
        return evaluate(solution, solution.value, x)

    def advantage(self, x: ArrayLike, action: ArrayLike) -> NDArray[np.float64]:
        """q_eta, a reward rate whose mean under the behaviour policy is zero."""
        solution = self.fitted.solution
        return evaluate(solution, solution.advantage, x, action)

    def predict_value(self, x: ArrayLike, action: ArrayLike) -> NDArray[np.float64]:
        """Q = v_eta + eta q_eta."""
        solution = self.fitted.solution
        return evaluate(solution, solution.action_value, x, action)

    @property
    def gamma(self) -> float:
        return math.exp(-float(self.fitted.solution.units.time.prod()))

    @property
    def summary(self) -> FitSummary:
        return self.fitted.summary

    @property
    def levels(self) -> NDArray[np.float64] | None:
        """(n_actions, m): what each discrete action stands for, where the log said."""
        levels = self.fitted.labels.levels
        return None if levels is None else np.array(levels)

    @property
    def state_names(self) -> tuple[str, ...] | None:
        return tuple(self.fitted.labels.state_names or ()) or None

    @property
    def action_names(self) -> tuple[str, ...] | None:
        return tuple(self.fitted.labels.action_names or ()) or None

    @property
    def state_range(self) -> NDArray[np.float64]:
        """(2, d): the lowest and the highest logged state."""
        return np.array(self.fitted.labels.state_range)

    def save(self, fname: Path) -> None:
        """Write a file for `load_agent` or `d3rlpy.load_learnable`."""
        self._write(super().save, fname)

    def save_model(self, fname: Path) -> None:
        self._write(super().save_model, fname)

    def _write(self, writer: Callable[[str], None], path: Path) -> None:
        if self._impl is None:
            raise RuntimeError(NOT_FITTED)
        with atomic_path(path) as draft:
            writer(str(draft))

    def save_policy(self, fname: Path) -> None:
        """Export the greedy policy for ONNX (.onnx) or torch.export (.pt2, .pt), on float64."""
        export_policy(self.fitted.solution, fname)


class DiscreteSobolevQ(SobolevAlgo):
    def get_action_type(self) -> ActionSpace:
        return ActionSpace.DISCRETE


class SobolevQ(SobolevAlgo):
    def get_action_type(self) -> ActionSpace:
        return ActionSpace.CONTINUOUS


@dataclasses.dataclass()
class DiscreteSobolevQConfig(SobolevConfig):
    """Sobolev-prox fitted q-learning for Discrete actions. `SobolevConfig` lists the fields."""

    def create(self, device: DeviceArg = False, enable_ddp: bool = False) -> DiscreteSobolevQ:
        return DiscreteSobolevQ(self, device, enable_ddp)

    @staticmethod
    def get_type() -> str:
        return "discrete_sobolev_q"


@dataclasses.dataclass()
class SobolevQConfig(SobolevConfig):
    """Sobolev-prox fitted q-learning for Box actions. `SobolevConfig` lists the fields."""

    def create(self, device: DeviceArg = False, enable_ddp: bool = False) -> SobolevQ:
        return SobolevQ(self, device, enable_ddp)

    @staticmethod
    def get_type() -> str:
        return "sobolev_q"


register_learnable(DiscreteSobolevQConfig)
register_learnable(SobolevQConfig)


def config_for(log: Log) -> type[DiscreteSobolevQConfig] | type[SobolevQConfig]:
    """The config class for this log's kind of action."""
    return DiscreteSobolevQConfig if isinstance(log.action_space, Discrete) else SobolevQConfig


def load_agent(path: Path, device: DeviceArg = False) -> SobolevAlgo:
    """Read what `save` wrote. Unlike `d3rlpy.load_learnable`, this never runs pickled code."""
    with open(path, "rb") as file:
        try:
            envelope = storage.PlainUnpickler(file).load()
            agent = LearnableConfigWithShape.deserialize(envelope["config"]).create(device)
            if not isinstance(agent, SobolevAlgo) or agent.impl is None:
                raise ValueError(f"it holds a {type(agent).__name__}")
            agent.impl.load_model(io.BytesIO(envelope["torch"]))
        except (
            pickle.UnpicklingError,
            EOFError,
            LookupError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ValueError(f"{path} is not a whole driftrl agent ({error})") from error
    return agent
