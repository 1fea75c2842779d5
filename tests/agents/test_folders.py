"""Fitting from a folder of Parquet files, in one process and on a cluster."""

import os
import signal
import tracemalloc
from dataclasses import replace
from functools import partial

import duckdb
import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from distributed import Client, LocalCluster
from typer.testing import CliRunner

from driftrl.agents import Polynomial, config_for, load_agent
from driftrl.agents.field_fitting import Regressions, Residuals
from driftrl.agents.passes import total
from driftrl.agents.preparation import prepare
from driftrl.agents.sampled import Sums
from driftrl.agents.selection import make_basis
from driftrl.baselines import Sweep, contenders
from driftrl.baselines.running import Runner
from driftrl.cli import app
from driftrl.datasets import as_log, collect, read_folder, read_log
from driftrl.envs import regret
from driftrl.evaluation import assess, inspect_log

COLUMNS = {"time": "t", "states": "x", "actions": "u", "reward": "r", "episode": "run", "beta": 1.0}
X = np.linspace(-1.2, 1.2, 49)[:, None]


def table(runs, actions="discrete", **rig):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.01, actions=actions)
    log = collect(env, runs, seed=0, **rig).log
    u = log.actions[:, 0] if log.levels is None else log.levels[log.actions, 0]
    run = np.repeat(np.arange(log.n_episodes), np.diff(log.offsets))
    columns = {"t": 0.01 * np.arange(len(u)), "x": log.states[:, 0], "u": u, "r": log.rewards}
    return env, pd.DataFrame({**columns, "run": run})


def write(folder, frames):
    for i, frame in enumerate(frames):
        duckdb.from_df(frame).write_parquet(str(folder / f"part-{i}.parquet"))
    return folder


def in_files(folder, frame, count):
    return write(
        folder, [part for _, part in frame.groupby(frame.run * count // len(set(frame.run)))]
    )


def fitted(source, log, **settings):
    agent = config_for(log)(**settings).create()
    agent.fit(source)
    return agent


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_a_folder_that_fits_in_memory_gives_the_tables_own_fit(actions, tmp_path):
    frame = table(100, actions)[1]
    whole, folder = read_log(frame, **COLUMNS), read_folder(in_files(tmp_path, frame, 3), **COLUMNS)
    assert replace(folder.summary, notes=()) == replace(whole.summary, notes=())
    ours, theirs = fitted(folder, whole.log), fitted(whole, whole.log)
    np.testing.assert_allclose(ours.value(X), theirs.value(X), rtol=1e-9)


def test_the_sums_over_pieces_are_those_over_the_whole_log(tmp_path):
    frame = table(200)[1]
    folder = read_folder(in_files(tmp_path, frame, 5), max_rows=6000, **COLUMNS)
    data, log = prepare(folder), read_log(frame, **COLUMNS).log
    assert len(data) < 0.4 * data.count == 0.4 * log.n_transitions
    whole, basis = (
        replace(data, log=log, rows=log.origins, folder=None),
        make_basis(Polynomial(3), data),
    )
    torch.testing.assert_close(Sums(data, basis, 100).change, Sums(whole, basis, 100).change)


@pytest.mark.parametrize("name", ["Queues", "Manufactured"])
def test_a_pass_finds_the_gradient_of_the_full_design(name):
    data = prepare(collect(gym.make(f"driftrl/{name}-v0"), 50, seed=0).log)
    regressions = Regressions(data)
    dictionary, batch, n_terms = regressions.dictionary, regressions.batch, data.actions.n_terms
    design = dictionary.design(n_terms)
    matrix = dictionary.matrix(design, batch.z, batch.terms)
    pilot = torch.randn(matrix.shape[1], batch.z.shape[1], generator=data.generator()).double() / 10
    field, level = dictionary.field(design, pilot, n_terms), pilot[0]
    summand = Residuals(field, design, False, level, lambda b: b.velocity, lambda b: b.dt[:, None])
    raw, misfit = total(data, summand)
    residual = batch.velocity - level - matrix @ pilot
    direct = matrix.T @ (0.01 * residual)
    assert (dictionary.correlations(design, raw) - direct).norm() < 1e-5 * direct.norm()
    torch.testing.assert_close(misfit, 0.01 * residual.square().sum(0), rtol=1e-5, atol=0)


@pytest.mark.parametrize("rig", [{}, {"sensor_noise": 0.05}])
def test_rows_beyond_the_sample_improve_the_policy(rig, tmp_path):
    env, frame = table(3000, **rig)
    folder = read_folder(in_files(tmp_path, frame, 2), max_rows=25_000, **COLUMNS)
    assert folder.state_range[:, 0].tolist() == [frame.x.min(), frame.x.max()]
    whole, sample = (regret(env, fitted(s, folder.sample).predict) for s in (folder, folder.sample))
    assert whole < min(0.002, sample)


def test_a_samples_short_stretches_are_not_taken_for_the_logs_runs(tmp_path):
    data = collect(gym.make("driftrl/DoubleWell-v0", eta=0.002), duration=400, seed=0)
    data.to_table(tmp_path / "log.parquet")
    columns = COLUMNS | {"time": "time", "reward": "reward", "episode": "episode"}
    folder = read_folder(tmp_path, max_rows=100_000, **columns)
    config = config_for(data.log)()
    whole, sampled = assess(config, data), assess(config, folder)
    assert sampled.verdict == "better" and sampled.note == whole.note
    assert sampled.interval[0] < whole.improvement < sampled.interval[1]
    assert inspect_log(folder).horizons == pytest.approx(400, rel=1e-3)
    guessed = inspect_log(folder, guess_horizon=True).horizon
    assert guessed == pytest.approx(inspect_log(data, guess_horizon=True).horizon, rel=0.5)


def test_memory_does_not_grow_with_the_folder(tmp_path):
    frame, peaks = table(400)[1], []
    for copies in 2, 2, 12:  # the first also pays for imports
        write(tmp_path, [frame] * copies)
        tracemalloc.start()
        folder = read_folder(tmp_path, max_rows=50_000, **COLUMNS)
        fitted(folder, folder.sample)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_actions_are_chosen_over_all_the_files(tmp_path):
    frame = table(20)[1]
    parts = [frame.assign(u=5.0), frame, frame[:0], frame[:1]]
    (write(tmp_path, parts) / "_SUCCESS").touch()
    (tmp_path / ".part-9.parquet").write_text("unfinished")
    folder = read_folder(tmp_path, **COLUMNS)
    assert folder.sample.levels[:, 0].tolist() == [-1, 0, 1, 5]
    assert (folder.summary.rows, folder.summary.lone_rows) == (2 * len(frame) + 1, 1)
    assert set(folder.pieces[0]().actions[:-1]) <= {0, 3}
    write(tmp_path, [frame.assign(u=frame.u + 10 * k) for k in range(4)])
    assert read_folder(tmp_path, **COLUMNS).sample.action_space.high == [31]


def test_faults_name_their_file_and_row(tmp_path):
    frame = table(20)[1]
    with pytest.raises(ValueError, match=r"holds no \.parquet file"):
        read_folder(tmp_path, **COLUMNS)
    write(tmp_path, [frame, frame.assign(u=frame.u.mask(frame.index == 700, 3.0))])
    with pytest.raises(ValueError, match=r"part-1\.parquet: row 700: the action 3"):
        read_folder(tmp_path, max_rows=500, levels=[-1, 0, 1], **COLUMNS)
    with pytest.raises(ValueError, match="read_folder takes a folder"):
        read_log(tmp_path, **COLUMNS)
    folder = read_folder(tmp_path, max_rows=500, **COLUMNS)
    with pytest.raises(TypeError, match="pass its `sample`"):
        as_log(folder)
    write(tmp_path, [frame[:900]])
    with pytest.raises(ValueError, match=r"part-0\.parquet: it has changed"):
        fitted(folder, folder.sample)
    (tmp_path / "part-0.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(ValueError, match=r"cannot read .*part-0\.parquet"):
        read_folder(tmp_path, **COLUMNS)


def test_the_fit_command_takes_a_folder(tmp_path):
    env, frame = table(200)
    columns = "--time t --state x --action u --episode run --reward r"
    command = f"fit {in_files(tmp_path, frame, 3)} {columns} --horizon 1 --out {tmp_path}/a.d3"
    done = CliRunner().invoke(app, command.split())
    assert done.exit_code == 0, done.output
    assert "Files: 3" in done.output
    assert regret(env, load_agent(tmp_path / "a.d3").predict) < 0.02


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(tmp_path):
    main = os.getpid()

    def killing(fuse, function, *arguments):
        if fuse.exists() and os.getpid() != main:
            fuse.rename(fuse.with_suffix(f".{os.getpid()}"))
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)

    env, frame = table(600)
    read = partial(read_folder, in_files(tmp_path, frame, 4), max_rows=25_000, **COLUMNS)
    fuse, ours = tmp_path / "fuse", contenders(["sobolev"])[0]
    sweep = Sweep(
        {"well": [env]}, [replace(ours, fit=partial(killing, fuse, ours.fit))], 1, [20, 40]
    )
    folder = read()
    alone, scores = fitted(folder, folder.sample), sweep.run(Runner(1))
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        folder = read()
        fuse.touch()
        pieces = [*folder.pieces[:3], partial(killing, fuse, folder.pieces[3])]
        spread = fitted(replace(folder, pieces=pieces), folder.sample)
        client.wait_for_workers(2)  # with one, joblib would work in this process
        fuse.touch()
        spread_scores = sweep.run()
    assert len(list(tmp_path.glob("fuse.*"))) == 2
    np.testing.assert_allclose(spread.value(X), alone.value(X), rtol=1e-6)
    np.testing.assert_array_equal(spread.predict(X), alone.predict(X))
    assert [r.regret for r in spread_scores] == pytest.approx([r.regret for r in scores], rel=1e-6)
