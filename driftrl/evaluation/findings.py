"""From measurements of a log to findings in words, with the thresholds that grade them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftrl.datasets import Log
from driftrl.datasets.labels import describe_action
from driftrl.evaluation.sensors import JUMP, Sensor
from driftrl.evaluation.variation import Variation

Grade = Literal["ok", "caution", "stop"]

FEWEST_TRANSITIONS, FEWEST_CHANGES = 50, 10
ENOUGH_HORIZONS, ENOUGH_CHANGES = 30, 50


@dataclass(frozen=True)
class Finding:
    topic: str
    grade: Grade  # "stop" means that no policy should be made from this log
    text: str
    advice: str = ""  # what to do about it


def rounded(time: float) -> str:
    """Three digits, or a whole number: no exponent for a log kept in milliseconds."""
    return f"{time:,.0f}" if time >= 100 else f"{time:.3g}"


def experiment(log: Log) -> str:
    horizon = 1 / log.beta
    return (
        "Record a run in which the action is randomised, within safe limits: pick it at random, or "
        "add a random offset to the controller's output, afresh about every "
        f"{rounded(max(horizon / 5, log.eta))} time units, for at least {rounded(100 * horizon)}."
    )


def length(log: Log) -> Finding:
    duration, step = log.eta * log.n_read, log.eta * log.beta
    text = (
        f"{duration * log.beta:,.1f} horizons of {rounded(1 / log.beta)} "
        f"({rounded(duration)} time units)."
    )
    if log.n_transitions < FEWEST_TRANSITIONS:
        text += f" There are only {log.n_transitions} transitions."
        return Finding("Length", "stop", text, experiment(log))
    if step > 0.5:
        return Finding(
            "Length",
            "stop" if step > 5 else "caution",
            f"{text} One step spans {step:.3g} horizons, so a policy could hardly look ahead.",
            "Give a longer horizon, in the units of the time column, or sample faster.",
        )
    if duration * log.beta < ENOUGH_HORIZONS:
        advice = f"Log for at least {rounded(ENOUGH_HORIZONS / log.beta)} time units."
        return Finding("Length", "caution", f"{text} That is short.", advice)
    return Finding("Length", "ok", text)


def action_changes(log: Log, count: int) -> Finding:
    topic = "Action changes"
    if not count:
        return Finding(topic, "stop", "The action never changes.", experiment(log))
    text = f"{count:,}; an action lasts {log.n_transitions / (count + 1):,.1f} rows on average."
    if count < ENOUGH_CHANGES:
        grade: Grade = "stop" if count < FEWEST_CHANGES else "caution"
        return Finding(topic, grade, f"{text} That is few to compare actions by.", experiment(log))
    if log.unlogged_actions:
        unused = np.array(log.unlogged_actions)
        levels = unused[:, None] if log.levels is None else log.levels[unused]
        text += f" Never applied, so never chosen: {', '.join(map(describe_action, levels))}."
        return Finding(topic, "caution", text, "To judge every level, log each of them.")
    return Finding(topic, "ok", text)


def exploration(log: Log, variation: Variation) -> Finding:
    text = f"The state leaves {variation.given_state:.1%} of the action's variance unexplained."
    grade: Grade = "stop"
    if variation.dictated:
        text += (
            " That is no more than a deterministic controller would show, so the log says nothing"
            " about other actions."
        )
    elif variation.given_past < 0.15:
        text += (
            f" But recent readings explain {1 - variation.given_past:.0%} of its changes, as under"
            " a deterministic controller with memory (a PID, or a relay with hysteresis), so the"
            " log says next to nothing about other actions."
        )
    elif variation.given_state < 0.1:
        grade, text = "caution", f"{text} Only actions near the logged ones can be judged."
    elif variation.least < 0.02:
        grade, text = "caution", f"{text} But some combination of the actions hardly varies."
    else:
        return Finding("Exploration", "ok", text)
    return Finding("Exploration", grade, text, experiment(log))


def confounding(log: Log, action: str, state: str) -> Finding:
    return Finding(
        "Cause and effect",
        "stop",
        f"Sudden changes of {action} go with the next change of {state}, but its level has far "
        "less of that effect, or the opposite one. Either a controller is reacting to a reading "
        "that is logged a row later, or something unlogged drives both. The action's own effect "
        "cannot be told.",
        f"Check that each row holds the reading on which its action was decided. {experiment(log)}",
    )


def sensor_noise(names: Sequence[str], sensors: Sequence[Sensor]) -> Finding:
    found = [f"{s.noise:.2g} in {name}" for name, s in zip(names, sensors, strict=True) if s.noise]
    text = f"A standard deviation of about {', '.join(found)}."
    return Finding("Sensor noise", "ok", text if found else "None found.")


def quantisation(names: Sequence[str], sensors: Sequence[Sensor]) -> Finding:
    found = [
        f"{name} {_stillness(sensor)}."
        for name, sensor in zip(names, sensors, strict=True)
        if sensor.quantum or sensor.repeats > 0.5
    ]
    if any(sensor.quantum and sensor.repeats > 0.9 for sensor in sensors):
        advice = "Log the readings with a finer resolution."
        return Finding("Quantisation", "caution", " ".join(found), advice)
    return Finding("Quantisation", "ok", " ".join(found) or "None found.")


def _stillness(sensor: Sensor) -> str:
    if sensor.repeats == 1:
        return "never changes within a run"
    steps = f"moves in steps of {sensor.quantum:.3g}, and " if sensor.quantum else ""
    return f"{steps}repeats its last reading in {sensor.repeats:.1%} of rows"


def jumps(names: Sequence[str], sensors: Sequence[Sensor]) -> Finding:
    found = [
        f"{sensor.jumps:,} in {name} (up to {sensor.largest_jump:.0f})"
        for name, sensor in zip(names, sensors, strict=True)
        if sensor.jumps
    ]
    if not found:
        return Finding("Jumps", "ok", "None found.")
    return Finding(
        "Jumps",
        "caution",
        f"Moves of over {JUMP:g} standard deviations: {', '.join(found)}.",
        "If the jumps are glitches or resets, blank those cells, which ends the run there.",
    )


def hidden_state(names: Sequence[str], sensors: Sequence[Sensor]) -> Finding:
    found = [
        f"{name} (correlation {sensor.memory:.2f})"
        for name, sensor in zip(names, sensors, strict=True)
        if sensor.memory > 0.15
    ]
    if not found:
        return Finding("Hidden state", "ok", "No sign found.")
    return Finding(
        "Hidden state",
        "caution",
        f"What state and action do not explain persists over time, in {', '.join(found)}. The "
        "policy and its assessment both assume that it does not.",
        "Add what else drives the system as a state: a speed, a load, an inner temperature.",
    )
