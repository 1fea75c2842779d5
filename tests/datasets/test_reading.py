import duckdb
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftrl.datasets import read_log
from driftrl.datasets.tables.query import Query

ROWS = ["0,-1,1200.5", "0.5,2.5,1300.25", "1,-1,990", "1.5,2.5,1010.125"]
CLEAN = "\n".join(["t,u,y", *ROWS, ""])
BODY = CLEAN.removeprefix("t,u,y\n")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ROLES = {"time": "t", "states": ["y"], "actions": ["u"], "reward": "y", "beta": 1.0}
POSITIONS = {"time": 0, "actions": [1], "states": ["2"], "reward": 2}


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.csv", **options):
        (tmp_path / name).write_bytes(text.encode(options.get("encoding", "utf-8")))
        return read_log(tmp_path / name, **(ROLES | options)).log

    return read


def assert_clean(log):
    assert log.states[:, 0].tolist() == [1200.5, 1300.25, 990, 1010.125]
    assert log.levels[log.actions[:3], 0].tolist() == [-1, 2.5, -1]
    assert log.steps.tolist() == [0.5, 0.5, 0.5, 0]
    assert log.rewards.tolist() == [1200.5, 1300.25, 990, 0]


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": "# " + CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("1300", "1\u00a0300"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "case and spaces": " T , U,Y \n" + BODY,
    "titles": 'sep=,\nRig 7, "A", run 2, of 3, ok\n\n\nRate,50\n' + CLEAN,
    "a title of two lines": '"Rig 7\nrun 2",,\n' + CLEAN,
    "units": "t,u,y\ns,V,deg/s\n" + BODY,
    "empty rows": CLEAN.replace("990\n", "990\n\n,,\n  \n") + ",,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "newest first": "\n".join(["t,u,y", *ROWS[::-1]]),
    "remarks": "t,u,y,note\n" + BODY.replace("\n", ',"a; b,\nc"\n'),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize("top", ["", "t,u,y\n", "Rig 7\nRate,50\n", "Rig,,\nt,u,y\ns,V,rpm\n"])
def test_columns_by_position(read, top):
    log = read(top + BODY, **POSITIONS)
    assert_clean(log)
    assert log.state_names == (("y",) if "y" in top else ("column2",))


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_asked_for_and_then_read(read, encoding, tmp_path):
    assert_clean(read(CLEAN.replace("y", "°"), encoding=encoding, states="°", reward="°"))
    with pytest.raises(ValueError, match="state the encoding"):
        read_log(tmp_path / "log.csv", **ROLES)


def test_names_and_paths_stay_text(read):
    name = "y'); DROP TABLE cells; --"
    read(CLEAN.replace("990", "1"), name="a1.csv")
    log = read(CLEAN.replace("y", name), name="a[1].csv", states=[name], reward=f'1 * "{name}"')
    assert_clean(log)
    assert log.state_names == (name,)


def test_frames_and_parquet(tmp_path):
    frame = pd.DataFrame([map(float, row.split(",")) for row in ROWS], columns=["t", "u", "y"])
    assert_clean(read_log(frame, **ROLES).log)
    assert_clean(read_log(frame.astype(str), **ROLES | POSITIONS).log)
    stamped = frame.assign(t=pd.to_datetime(frame.t, unit="s", utc=True))
    assert_clean(read_log(stamped.set_index("t"), **ROLES).log)
    assert_clean(read_log(frame.assign(t=pd.to_timedelta(frame.t, unit="s")), **ROLES).log)
    duckdb.connect().from_df(stamped).write_parquet(str(tmp_path / "log.parquet"))
    assert_clean(read_log(tmp_path / "log.parquet", **ROLES).log)
    assert read_log(frame.replace(1200.5, np.nan), **ROLES).summary.missing_cells == 1
    with pytest.raises(ValueError, match="row 2, column 'y': 'inf'"):
        read_log(frame.replace(990, np.inf), **ROLES)


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("2024-03-31T01:59:30+01:00", "2024-03-31T03:00:30+02:00", {}),
        ("2024-03-10 01:59:30.25", "2024-03-10 02:00:30.25", {}),
        ("2024-01-01T00:00:00Z", "2024-01-01T00:01:00Z", {}),
        ("9:59:30", "10:00:30", {}),
        ("31/01/2024 23:59", "01/02/2024 00:00", {"time_format": "%d/%m/%Y %H:%M"}),
    ],
)
def test_stamps_are_read_in_seconds(read, first, second, options):
    log = read(f",u,y\n{first},0,1\n{second},1,2\n", time=0, **options)
    assert log.steps.tolist() == [60, 0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("990", "#DIV/0!"), {}, "line 4, column 'y': '#DIV/0!' is not a finite"),
        ("Rig\n\n" + CLEAN.replace("\n1,", "\n\n,,\n  \nx,"), {}, "line 9, column 't': 'x'"),
        (CLEAN.replace("\n1,", "\n#1,"), {}, "line 4, column 't'"),
        ("t,u,y,note\n" + BODY.replace("25\n", '25,"open\n', 1), {}, "line 3 opens a quote"),
        ('"a" "b\n' + CLEAN, {}, "stray quote on or above line 3"),
        (CLEAN.replace("990", "990,5"), {}, "line 4 has more cells"),
        (CLEAN.replace("\n1,", "\n0.5,"), {}, r"time 0.5 \(line 4\) repeats 0.5 \(line 3\)"),
        (CLEAN.replace("\n1,", "\n0.2,"), {}, r"\(line 4\) is out of order"),
        ("t;u;y\n0;0;1,200\n1;1;1,300\n", {}, "line 2, column 'y': '1,200' may have a decimal"),
        ("t;u;y\n0;0;1.200\n1;1;1,3\n2;1;1.400\n", {}, "line 3, column 'y': '1,3' may have"),
        ("t,u,y\n01/02/24,0,1\n02/02/24,1,1\n", {}, "line 2.* state a time format"),
        (CLEAN, {"states": ["speed"]}, r"no column 'speed'.* \['t', 'u', 'y'\]"),
        (CLEAN, {"states": [3]}, "no column 3"),
        (CLEAN, {"states": ["u"]}, "given twice"),
        ("t,y,y\n" + BODY, {"actions": 1}, r"positions \[1, 2\]"),
        (CLEAN, {"levels": [-1, 2]}, "line 3: the action 2.5 is not one of the levels -1, 2"),
        (CLEAN, {"bounds": [(0, 3)]}, "line 2: the action -1 is outside the bounds"),
        (CLEAN, {"bounds": [(3, 0)]}, "one pair"),
        (CLEAN, {"bounds": [(0, 3)], "levels": [1]}, "not both"),
        (CLEAN, {"reward": "log(y - 1000)"}, "line 4: the reward comes to nan"),
        (CLEAN, {"reward": "1"}, "a position or a constant"),
        (CLEAN, {"terminal": "u"}, "line 2: the terminal column"),
        (CLEAN, {"eta": 0.1}, "either time"),
        (CLEAN, {"max_step": 0.1}, "no transition"),
        (CLEAN, {"max_step": 0}, "max_step"),
        (CLEAN, {"name": "log.xlsx"}, "save the sheet as CSV"),
        (CLEAN, {"name": "log.parquet"}, "cannot read"),
        ("t,u,y\n", {}, "no rows"),
        ("", {}, "empty"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_by_name(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize(("decimal", "first"), [(",", 1.2), (".", 1200)])
def test_a_stated_decimal_mark_settles_it(read, decimal, first):
    assert read("t;u;y\n0;0;1,200\n1;1;1,300\n", decimal=decimal).states[0, 0] == first


def test_rows_that_a_logger_adds_between_passes_are_left_out(read, tmp_path, monkeypatch):
    fetch = Query.fetch

    def fetch_and_log_a_row(query, picks):
        found = fetch(query, picks)
        with open(tmp_path / "log.csv", "a") as file:
            file.write("2;-1;5,5\n")
        return found

    monkeypatch.setattr(Query, "fetch", fetch_and_log_a_row)
    assert_clean(read(GERMAN))  # decimal commas take several passes


def test_gaps_and_missing_cells_end_runs_and_are_counted(read):
    rows = "0,0,0 1,1,1 2,,n/a 3,0,3 4,1,4 5,1,5 ,, 60,0,6 90,0,7 91,1,8 92,1,9 93,1,10 94,1,11"
    log = read("t,u,y\n" + rows.replace(" ", "\n"))
    assert log.states[:, 0].tolist() == [0, 1, 3, 4, 5, 7, 8, 9, 10, 11]
    assert log.offsets.tolist() == [0, 2, 5, 10]
    assert str(log.summary).splitlines()[:3] == [
        "Rows read: 12; runs: 3; transitions: 7",
        "Gaps in time: 2; missing cells: 2",
        "Rows left out: 1 with a missing cell, 1 alone in their run, 1 empty",
    ]
    assert "missing cell is in line 4" in str(log.summary)


def test_episodes_may_restart_their_clocks_or_be_interleaved(read):
    for rows in "b,0,0,1 b,1,1,2 a,0,0,3 a,2,1,4", "b,0,0,1 a,0,0,3 b,1,1,2 a,2,1,4":
        log = read("run,t,u,y\n" + rows.replace(" ", "\n"), episode="run")
        assert log.states[:, 0].tolist() == [1, 2, 3, 4]
        assert log.steps.tolist() == [1, 0, 2, 0]


def test_serial_dates_are_pointed_out(read):
    assert "serial dates" in str(read("t,u,y\n45352,0,1\n45352.5,1,2\n").summary)
    assert "serial dates" not in str(read(CLEAN).summary)


def test_a_table_without_times_or_a_reward(read):
    log = read(CLEAN, time=None, eta=0.25, reward=None)
    assert log.steps.tolist() == [0.25, 0.25, 0.25, 0]
    assert not log.rewards.any()


def test_levels_or_bounds_are_stated_or_chosen_aloud(read):
    assert "u at the levels -1, 2.5 (chosen" in read(CLEAN).summary.actions
    stated = read(CLEAN, levels=[2.5, 0, -1])
    assert (stated.action_space, stated.actions[:2].tolist()) == (Discrete(3), [2, 0])
    assert "never applied: [[0.0]]" in str(stated.summary)
    assert read(CLEAN, bounds=[(-5, 5)]).action_space == Box(-5, 5, (1,), np.float64)
    percentages = read("t,u,y\n" + "".join(f"{k},{k},0\n" for k in range(101)))
    assert percentages.action_space == Box(0, 100, (1,), np.float64)
    assert "u from 0 to 100 (the logged range" in percentages.summary.actions
    pairs = read("t,u,v,y\n0,0,True,1\n1,5,False,2\n2,0,True,3\n", actions=["u", "v"])
    assert pairs.levels.tolist() == [[0, 1], [5, 0]]


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(["ok", "ok", "gap", "no y", "no t", "empty"]), max_size=15))
def test_every_row_is_accounted_for_and_no_transition_skips_one(read, kinds):
    lines, t = ["t,u,y"], 0
    for y, kind in enumerate(kind for kind in ["ok", "ok", *kinds] if kind != "empty"):
        t += 50 if kind == "gap" else 1
        lines.append(f"{'' if kind == 'no t' else t},{y % 2},{'' if kind == 'no y' else y}")
    log = read("\n".join(lines) + "\n,," * kinds.count("empty"), max_step=5)
    s, k = log.summary, log.origins
    assert s.rows == len(lines) - 1 == s.transitions + s.runs + s.incomplete_rows + s.lone_rows
    assert s.missing_cells == kinds.count("no y") + kinds.count("no t")
    assert s.empty_rows == kinds.count("empty")
    assert np.all(log.states[k + 1] - log.states[k] == 1) and np.all(log.steps[k] == 1)
