"""Can this log support a policy?"""

from dataclasses import dataclass, replace

import numpy as np

from driftrl.datasets import DiffusionDataset, Log, LogFolder
from driftrl.datasets.folder import in_memory
from driftrl.datasets.labels import action_names, controls, state_names
from driftrl.evaluation import findings
from driftrl.evaluation.findings import Finding
from driftrl.evaluation.sensors import Sensor, contradiction, measure_sensors, response_time
from driftrl.evaluation.variation import Variation, changes, measure_variation


@dataclass(frozen=True)
class Inspection:
    """The findings in words, and the figures behind them. A very thin log lacks some figures."""

    findings: tuple[Finding, ...]
    horizon: float
    horizons: float  # the log's length
    action_changes: int
    variation: Variation | None = None
    sensors: tuple[Sensor, ...] = ()  # one for each state

    @property
    def usable(self) -> bool:
        """False if no policy should be made from this log."""
        return all(finding.grade != "stop" for finding in self.findings)

    @property
    def conclusion(self) -> str:
        if not self.usable:
            return "This log cannot support a policy."
        if any(finding.grade == "caution" for finding in self.findings):
            return "This log can support a policy, with the cautions above."
        return "This log can support a policy."

    @property
    def advice(self) -> list[str]:
        """What to do next, the gravest first, and each thing once."""
        ordered = sorted(self.findings, key=lambda finding: finding.grade != "stop")
        steps = dict.fromkeys(finding.advice for finding in ordered if finding.advice)
        return [step for step in steps if sum(step in other for other in steps) == 1]

    @property
    def table(self) -> list[list[str]]:
        rows = [[finding.topic, finding.grade, finding.text] for finding in self.findings]
        return [["check", "result", "finding"], *rows]

    def __str__(self) -> str:
        lines = [f"{topic} ({grade}): {text}" for topic, grade, text in self.table[1:]]
        return "\n".join([*lines, self.conclusion, *self.advice])


def inspect_log(
    data: DiffusionDataset | Log | LogFolder, *, guess_horizon: bool = False
) -> Inspection:
    """Check a log's length, its exploration and its sensors. Rewards play no part.

    With `guess_horizon`, the states' own response time stands in for the log's 1 / beta. All but a
    folder's length is judged by its sample.
    """
    if not isinstance(data, DiffusionDataset | Log | LogFolder):
        raise TypeError(f"expected a driftrl dataset, got {type(data).__name__}; see `as_log`")
    log = data.log if isinstance(data, DiffusionDataset) else in_memory(data)
    if guess_horizon:  # a sample's stretches may be shorter than the response
        unbroken = data.pieces[0]() if isinstance(data, LogFolder) and data.is_sampled else log
        log = replace(log, beta=1 / max(response_time(unbroken), 5 * log.eta))
    count = int(changes(log).sum())
    found = [findings.length(log), findings.action_changes(log, count)]
    basics = Inspection(tuple(found), 1 / log.beta, log.beta * log.eta * log.n_read, count)
    if log.n_transitions < findings.FEWEST_TRANSITIONS:
        return basics
    sensors, variation = tuple(measure_sensors(log)), None
    names = state_names(log.state_names, log.states.shape[1])
    if count >= findings.FEWEST_CHANGES:
        variation = measure_variation(log, np.array([sensor.error for sensor in sensors]))
        found.append(findings.exploration(log, variation))
        if pair := contradiction(log):
            width = controls(log.actions[:1], log.levels).shape[1]
            action = action_names(log.action_names, width)[pair[0]]
            found.append(findings.confounding(log, action, names[pair[1]]))
    checks = findings.sensor_noise, findings.quantisation, findings.jumps, findings.hidden_state
    found += [check(names, sensors) for check in checks]
    return replace(basics, findings=tuple(found), variation=variation, sensors=sensors)
