import csv
from types import SimpleNamespace

import numpy as np
import pytest

from driftrl.agents.table import save_table


def switch(**changes):
    fields = {
        "levels": np.array([[0.25], [80.0]]),
        "state_names": ("speed",),
        "action_names": ("valve",),
        "state_range": np.array([[100.0], [300.0]]),
        "predict": lambda x: (x[:, 0] < 180).astype(np.int64),
    }
    return SimpleNamespace(**fields | changes)


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return header, [[float(cell) for cell in row] for row in rows]


def test_a_table_speaks_the_users_names_and_levels(tmp_path):
    save_table(switch(), tmp_path / "t.csv", points=3)
    assert read(tmp_path / "t.csv") == (["speed", "valve"], [[100, 80], [200, 0.25], [300, 0.25]])


def test_two_states_and_two_unnamed_box_actions(tmp_path):
    agent = switch(
        levels=None,
        state_names=None,
        action_names=None,
        state_range=np.array([[0.0, 10.0], [1.0, 20.0]]),
        predict=lambda x: -x[:, ::-1],
    )
    save_table(agent, tmp_path / "t.csv", points=2)
    assert read(tmp_path / "t.csv") == (
        ["x0", "x1", "u0", "u1"],
        [[0, 10, -10, 0], [0, 20, -20, 0], [1, 10, -10, -1], [1, 20, -20, -1]],
    )


def test_names_stay_text(tmp_path):
    save_table(switch(state_names=("=1+1",), action_names=('a, "b" °C',)), tmp_path / "t.csv")
    assert read(tmp_path / "t.csv")[0] == ["'=1+1", 'a, "b" °C']


@pytest.mark.parametrize(
    "log", [b"t,speed,valve\n0,1,2\n", b"speed,valve\n5,1\n3,1\n", b"\xff\xfe"]
)
def test_an_earlier_table_is_replaced_but_a_log_is_not(log, tmp_path):
    for points in 5, 2:
        save_table(switch(), tmp_path / "t.csv", points)
    assert len(read(tmp_path / "t.csv")[1]) == 2
    (tmp_path / "log.csv").write_bytes(log)
    with pytest.raises(FileExistsError, match="may be your log"):
        save_table(switch(), tmp_path / "log.csv")
    assert (tmp_path / "log.csv").read_bytes() == log


def test_too_many_states_or_points_are_refused(tmp_path):
    with pytest.raises(ValueError, match="1 or 2 states, and this policy has 3"):
        save_table(switch(state_range=np.zeros((2, 3))), tmp_path / "t.csv")
    for points in 1, 10**8:
        with pytest.raises(ValueError, match="points must be"):
            save_table(switch(), tmp_path / "t.csv", points)
    assert not list(tmp_path.iterdir())
