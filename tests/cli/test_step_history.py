"""What records, history, reports and expectations make of cases of steps."""

import csv
import sqlite3
from contextlib import closing

import pytest

from support import ROOT, Tank, kept
from support.dashboard import record, result, serve


@pytest.fixture
def server(tank):
    with serve(tank, "token") as running:
        yield running


def send_times(server, nights):
    """Sends (prompt_ms, token_ms) for each night up to tonight, and gives all the changes."""
    changes = []
    for i, times in enumerate(nights):
        prompt, token = (time * (1 + i % 3 / 100) for time in times)
        row = result(prompt_ms=prompt, token_ms=token, median_ms=prompt + 4 * token)
        changes += server.send(record(i + 1 - len(nights), [row]))
    return changes


def kinds(changes):
    return [(change["kind"], change["measure"]) for change in changes]


@pytest.mark.parametrize(
    "after, measure, words",
    [((100, 1.5), "token_ms", "a token"), ((150, 1), "prompt_ms", "for the prompt")],
)
def test_each_time_has_its_own_slowdowns(server, after, measure, words):
    """The first moves the whole case's time by only 2%."""
    changes = send_times(server, [(100, 1)] * 6 + [after] * 3)
    assert kinds(changes) == [("slower", measure)]
    assert changes[0]["after"] / changes[0]["before"] == pytest.approx(1.5, 0.02)
    assert f"{words} (+50%)" in server.text("/")

    [series] = server.api("models/m")["series"]
    assert series["baseline_prompt_ms"] == pytest.approx(100, 0.02)
    assert series["baseline_token_ms"] == pytest.approx(1, 0.02)
    assert [round(point["token_ms"], 1) for point in series["history"]] == [1] * 6 + [after[1]] * 3
    page = server.text("/model/m.html")
    assert "Time of the prompt" in page and "Time per token" in page
    assert 'tank_token_seconds{model="m",case="c",target="t"} 0.001' in server.text("/metrics")


def test_both_may_slow_in_one_night_and_recover_apart(server):
    changes = send_times(server, [(100, 1)] * 6 + [(150, 2)] * 5 + [(100, 2)] * 3)
    assert kinds(changes) == [
        ("slower", "prompt_ms"),
        ("slower", "token_ms"),
        ("faster", "prompt_ms"),
    ]
    assert kinds(server.api("changes", state="open")["changes"]) == [("slower", "token_ms")]


def test_a_run_before_a_merge_compares_each_time(server):
    send_times(server, [(100, 1)] * 6)
    row = result(prompt_ms=100, token_ms=2, median_ms=108)
    changes = server.send(record(0.01, [row], baseline="latest"))
    assert kinds(changes) == [("slower", "token_ms")]


def test_the_step_of_a_failure_is_everywhere(server, tank, tmp_path):
    server.send(record(-1, [result()]))
    bad = result(status="mismatch", step=0, message="step 0: wrong", max_abs_error=0.5)
    [change] = server.send(record(0, [bad, result("other")]))
    assert change["step"] == 0 and "pass to mismatch at step 0" in server.text("/")
    assert "first step that failed<dd>0" in server.text(f"/result/{change['result_after']}.html")
    assert [row["step"] for row in server.api("results")["results"]] == [0, None]

    tank("report", "--csv", tmp_path / "a.csv", "--markdown", tmp_path / "a.md")
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [row["step"] for row in rows] == ["0", ""]
    assert "pass to mismatch at step 0" in (tmp_path / "a.md").read_text()

    [added] = tank.json("expect", tmp_path / "known.yaml")["added"]
    assert added["step"] == 0 and "step: 0" in (tmp_path / "known.yaml").read_text()
    assert tank.json("expect", tmp_path / "known.yaml")["added"] == []
    server.send(record(0.01, [bad | {"step": 2}]))
    edit = tank.json("expect", tmp_path / "known.yaml")
    assert ([e["step"] for e in edit["removed"]], [e["step"] for e in edit["added"]]) == ([0], [2])


def test_a_pass_cannot_have_a_step_that_failed(server):
    refusal = server.post("records", record(0, [result(step=1)]), status=400)
    assert "the status is pass, but step 1 failed" in refusal["error"]


def test_migration_keeps_each_change_and_reuses_no_id(tmp_path):
    home = kept.unpack(ROOT / "tests/compat/3", tmp_path / "release") / "tank"
    rows = [(50, "slower"), (51, "more-accurate"), (60, "faster")]
    with closing(sqlite3.connect(home / "results.db")) as connection, connection:
        connection.executemany(
            "INSERT INTO changes (id, series, in_history, kind, last_before, first_after, found,"
            " is_unexpected, before, after) SELECT ?, series, 1, ?, last_before, first_after,"
            " found, 1, 1, 2 FROM changes LIMIT 1",
            rows,
        )
        connection.execute("DELETE FROM changes WHERE id = 60")
    with serve(Tank(home), "token") as server:
        measures = {c["id"]: c["measure"] for c in server.api("changes", state="all")["changes"]}
        assert measures == {1: "status", 50: "median_ms", 51: "max_abs_error"}
        [change] = server.send(record(0, [result(status="crash")]))
    assert change["id"] == 61
