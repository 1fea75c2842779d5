"""`driftrl collect`: simulate a dataset and write it to a file."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from driftrl.cli.output import say
from driftrl.cli.paths import check_outputs, is_dataset
from driftrl.cli.problems import given_only, make_env
from driftrl.datasets import Behaviour, EpsilonOptimal, Gaussian, Log, Softmax, Uniform
from driftrl.datasets.collection import log_from_env


class Policy(StrEnum):
    UNIFORM = "uniform"
    SOFTMAX = "softmax"
    EPSILON_OPTIMAL = "epsilon-optimal"
    GAUSSIAN = "gaussian"


def _policy(text: str) -> Any:
    return Option(help=text, rich_help_panel="Behaviour policy")


def _rig(text: str) -> Any:
    return Option(help=text, rich_help_panel="Mimic a real rig")


def collect(
    out: Annotated[Path, Option(help="A dataset (.h5) or a table (.csv, .parquet) to write.")],
    env: Annotated[str, Option(help="An env that `driftrl envs` lists.")] = "DoubleWell-v0",
    param: Annotated[
        list[str] | None, Option(help="NAME=VALUE for the env, like actions=continuous.")
    ] = None,
    eta: Annotated[float | None, Option(help="The time between rows; else the env's.")] = None,
    beta: Annotated[float | None, Option(help="The discount rate; else the env's.")] = None,
    runs: Annotated[int | None, Option(help="500 by default, or 1 with --duration.")] = None,
    seed: Annotated[int, Option(help="Equal seeds give equal data.")] = 0,
    reward_noise: Annotated[float, Option(help="As a share of the reward's spread.")] = 0.1,
    behaviour: Annotated[Policy, _policy("The policy that acts.")] = Policy.UNIFORM,
    temperature: Annotated[float | None, _policy("For softmax; 1 by default.")] = None,
    epsilon: Annotated[float | None, _policy("For epsilon-optimal; 0.3 by default.")] = None,
    std: Annotated[float | None, _policy("For gaussian: noise on the optimal action.")] = None,
    duration: Annotated[float | None, _rig("One long run of this many time units.")] = None,
    hold: Annotated[float | None, _rig("The mean time for which an action is held.")] = None,
    sensor_noise: Annotated[float, _rig("The standard deviation of a reading.")] = 0.0,
    quantum: Annotated[float, _rig("Round readings to multiples of this.")] = 0.0,
    jitter: Annotated[float, _rig("0.8 makes steps vary by 80%.")] = 0.0,
    reacts_to_reading: Annotated[bool, _rig("The policy sees the noisy reading.")] = False,
    propensities: Annotated[bool, _rig("Record the policy's probabilities.")] = True,
) -> None:
    """Simulate an offline dataset from an env."""
    check_outputs(None, out)
    write = _writer(out)
    log = log_from_env(
        make_env(env, param or [], eta=eta, beta=beta),
        runs,
        seed=seed,
        behaviour=_behaviour(behaviour, temperature=temperature, epsilon=epsilon, std=std),
        duration=duration,
        hold=hold,
        sensor_noise=sensor_noise,
        quantum=quantum,
        jitter=jitter,
        reacts_to_reading=reacts_to_reading,
        reward_noise=reward_noise,
        propensities=propensities,
    )
    write(log, out)
    say(f"Wrote {log.n_transitions:,} transitions in {log.n_episodes:,} run(s) to {out}")


def _writer(out: Path) -> Callable[[Log, Path], None]:
    """Each format's library is imported only if it is the one to write."""
    if is_dataset(out):
        from driftrl.datasets.storage import save_log

        return save_log
    from driftrl.datasets.tables.writing import TABLE_SUFFIXES, write_table

    if out.suffix.lower() not in TABLE_SUFFIXES:
        raise ValueError(f"--out must end in .h5, .csv or .parquet, got {out}")
    return write_table


def _behaviour(policy: Policy, **settings: float | None) -> Behaviour:
    kinds: dict[Policy, tuple[Callable[..., Behaviour], str | None]] = {
        Policy.UNIFORM: (Uniform, None),
        Policy.SOFTMAX: (Softmax, "temperature"),
        Policy.EPSILON_OPTIMAL: (EpsilonOptimal, "epsilon"),
        Policy.GAUSSIAN: (Gaussian, "std"),
    }
    (kind, setting), given = kinds[policy], given_only(settings)
    if stray := sorted(given.keys() - {setting}):
        raise ValueError(f"--{stray[0]} does nothing with --behaviour {policy}")
    if kind is Gaussian and not given:
        raise ValueError("--behaviour gaussian needs --std")
    return kind(**given)
