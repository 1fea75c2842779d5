"""The study's pictures and tables for docs/results.md, from results.csv."""

import json
from functools import partial

from matplotlib.figure import Figure

from benchmarks.study import CURVE, DEEP, ENVS, ETA, FAST, FOLDER, RUNS, SEARCHED
from driftrl.baselines import read_results
from driftrl.baselines.aggregates import geometric_mean, ratio, seconds
from driftrl.baselines.charts import Charts
from driftrl.baselines.deep import STEPS
from driftrl.baselines.results import SEARCH, grouped, regrets, scored
from driftrl.baselines.roster import CONTENDERS

IMAGES = FOLDER.parent / "docs" / "images" / "study"
HEADLINE = "sobolev", "cql", "iql", "nfq", "dau", "lspi", "plug-in"
DEEP_NAMES = [contender.name for contender in DEEP]


def where(results, **wanted):
    return [r for r in results if all(getattr(r, name) == value for name, value in wanted.items())]


def among(results, agents):
    return [result for result in results if result.agent in agents]


def save(name, charts, panels, draw):
    figure = Figure(figsize=(2 + 3.2 * len(panels), 3.9), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, results) in zip(row, panels.items(), strict=True):
        draw(axes, results)
        axes.set_title(title)
        axes.label_outer()
    charts.legend(figure)
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / f"{name}.png", dpi=90)


def steps(result):
    return json.loads(result.setting).get("steps", STEPS)


def learning_curves(results):
    """The curve's own rows, and for each the search's row with the same setting."""
    curve = where(results, stage=CURVE)

    def fit(result):
        setting = json.loads(result.setting) | {"steps": None}
        return result.env, result.eta, result.agent, json.dumps(setting, sort_keys=True)

    picked = set(map(fit, curve))
    return curve + [r for r in among(where(results, stage=SEARCH), DEEP_NAMES) if fit(r) in picked]


def draw_all(results, scores):
    charts, usual = Charts(scores), where(scores, runs=RUNS)
    by_env = {name: where(usual, env=name) for name in SEARCHED}
    headline = {name: among(own, HEADLINE) for name, own in by_env.items()}
    save("headline", charts, headline, charts.against_eta)
    others = [name for name in CONTENDERS if name == "sobolev" or name not in HEADLINE]
    save("eta", charts, {n: among(own, others) for n, own in by_env.items()}, charts.against_eta)
    well = among(where(scores, env="DoubleWell", eta=ETA), [contender.name for contender in FAST])
    data = {"DoubleWell": among(well, HEADLINE), "DoubleWell, other agents": among(well, others)}
    save("data", charts, data, charts.against_data)
    discrete = {result.env for result in where(usual, agent="nfq")}
    kinds = grouped(where(usual, eta=ETA), lambda r: "Discrete" if r.env in discrete else "Box")
    titles = {f"{kind} actions, eta {ETA}": own for kind, own in kinds.items()}
    save("time", charts, titles, charts.against_time)

    curves = learning_curves(results)
    against_steps = partial(charts.against, x=steps, label="gradient steps")
    for eta in 0.01, 0.001:
        panels = {f"{name}, eta {eta}": where(curves, env=name, eta=eta) for name in SEARCHED}
        save(f"curves-{eta}", charts, panels, against_steps)


def markdown(rows):
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), end="\n\n")


def mean_regret(results):
    if not results:
        return ""
    failed = len(results) - len(regrets(results))
    return f"{geometric_mean(results).value:.2g}" + (f" ({failed} failed)" if failed else "")


def print_all(scores):
    small = [result for result in where(scores, runs=RUNS) if result.eta <= ETA]
    agents, ours = grouped(small, lambda r: r.name), where(small, agent="sobolev")
    rivals = {"the best deep rival on each": among(small, DEEP_NAMES)}
    searched = [result for result in among(small, DEEP_NAMES) if result.env in SEARCHED]
    rivals["the same, on the envs of their search"] = searched
    rivals |= {name: own for name, own in agents.items() if name != "sobolev"}
    rows = [["against", "problems", "our regret over theirs", "our time over theirs"]]
    for name, own in rivals.items():
        problems = str(len({(result.env, result.eta) for result in own}))
        rows.append(
            [name, problems, str(ratio(ours, own)), f"{ratio(ours, own, seconds).value:.2g}"]
        )
    markdown(rows)
    at_eta = where(small, eta=ETA)
    rows = [
        [name, *(mean_regret(where(own, env=env, eta=ETA)) for env in ENVS)]
        for name, own in agents.items()
    ]
    rows.append(
        ["`sobolev`, seconds", *(time(where(at_eta, agent="sobolev", env=e)) for e in ENVS)]
    )
    markdown([["agent", *ENVS], *rows])
    print("Where another agent's mean regret is below ours, on the seeds that both have:")
    for problem, own in grouped(scores, lambda r: (r.env, r.eta, r.runs)).items():
        mine, others = where(own, agent="sobolev"), grouped(own, lambda r: r.name)
        ratios = {name: ratio(mine, theirs) for name, theirs in others.items()}
        if lost := {name: str(found) for name, found in ratios.items() if found.value > 1}:
            print(problem, mean_regret(mine), lost)


def time(results):
    return f"{geometric_mean(results, seconds).value:.2g}"


if __name__ == "__main__":
    everything = read_results(FOLDER / "results.csv")
    order = list(CONTENDERS)
    final = sorted(scored(everything), key=lambda result: order.index(result.agent))
    draw_all(everything, final)
    print_all(final)
    print(f"CPU hours of fitting: {sum(r.cpu_seconds or 0 for r in everything) / 3600:.2f}")
    print(f"Rows: {len(everything)}; failed: {[r.label for r in everything if r.error]}")
