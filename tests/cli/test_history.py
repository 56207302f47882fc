"""What the results database makes of a series of records."""

import json
import random

import pytest

from support import Tank
from support.dashboard import record, result, serve

KNOWN = {"outcome": "known-failure", "expected": "crash", "reason": "bug 12"}


@pytest.fixture
def server(tank):
    with serve(tank, "token") as running:
        yield running


def send_nights(server, results):
    """Sends one result a night, up to tonight. Gives the kinds of change that each brought."""
    records = [record(i + 1 - len(results), [row]) for i, row in enumerate(results)]
    return [" ".join(change["kind"] for change in server.send(each)) for each in records]


def timed(*levels):
    return [result(median_ms=level * (1 + i % 3 / 100)) for i, level in enumerate(levels)]


def regressions(server):
    return server.api("changes", state="open")["changes"]


def baseline_ms(server):
    return server.api("models/m")["series"][0]["baseline_ms"]


def headline(server):
    return server.text("/").split("<title>")[1].split(" · tank")[0]


def test_the_terminal_names_only_the_settings_that_changed(tank, server):
    good = result(environment="A=1 B=1", flags="a", driver="old")
    bad = result(environment="A=1 B=2", flags="a b", driver="new", status="crash")
    send_nights(server, [good, bad])
    said = tank("report").stdout
    assert "flags: gained b; driver: old to new; environment: lost B=1, gained B=2" in said


def test_a_break_names_the_runs_around_it_and_what_differs(server):
    facts = {"device": "gpu", "build": "1", "host": "a"}
    server.send(record(-3, [result(driver="22", **facts)], labels={"commit": "aaa"}))
    server.send(record(-2, [result(status="infra")]))
    bad = result(status="mismatch", driver="26", flags="-O3", message="wrong", **facts)
    (change,) = server.send(record(-1, [bad], labels={"commit": "bbb"}))
    assert (change["run_before"], change["run_after"]) == ("night-3", "night-1")
    assert (change["status_before"], change["status_after"]) == ("pass", "mismatch")
    assert {row["name"]: (row["before"], row["after"]) for row in change["differences"]} == {
        "commit": ("aaa", "bbb"),
        "driver": ("22", "26"),
        "flags": (None, "-O3"),
    }
    assert headline(server) == "1 new regression"

    assert server.send(record(0, [bad])) == []
    assert headline(server) == "Nothing new broke; 1 regression still open"


@pytest.mark.parametrize(
    ("nights", "kinds", "open_count", "title"),
    [
        ([{}, {}], ["", ""], 0, "All as expected"),
        ([{"status": "crash"}, {}], ["broke", "fixed"], 0, "All as expected"),
        ([{"status": "crash"}, {"status": "timeout"}], ["broke", "broke"], 1, "1 new regression"),
        ([{}, {"status": "ran"}], ["", "broke"], 1, "1 new regression"),
        ([{}, {"status": "crash", **KNOWN}], ["", "broke"], 0, "All as expected"),
        ([{"status": "crash"}, {"status": "crash", **KNOWN}], ["broke", ""], 0, "All as expected"),
        ([{"status": "crash", **KNOWN}, {"status": "crash"}], ["", "broke"], 1, "1 new regression"),
        ([{}, {"status": "crash", "outcome": "flake"}], ["", ""], 0, "1 result to look at"),
        ([{}, {"status": "infra"}], ["", ""], 0, "1 result to look at"),
        (
            [{"status": "crash", **KNOWN}, {"outcome": "unexpected-pass"}],
            ["", "fixed"],
            0,
            "1 result to look at",
        ),
    ],
)
def test_changes_of_status(server, nights, kinds, open_count, title):
    assert send_nights(server, [result(**night) for night in nights]) == kinds
    assert len(regressions(server)) == open_count
    assert headline(server) == title


def test_a_slowdown_stays_open_until_the_time_comes_back(server):
    kinds = send_nights(server, timed(*[10] * 8, 30, 10, 10, *[15] * 4, *[12] * 4, *[10] * 3))
    assert [(i, kind) for i, kind in enumerate(kinds) if kind] == [
        (13, "slower"),
        (17, "faster"),
        (21, "faster"),
    ]
    slower = server.api("changes")["changes"][-1]
    assert (slower["run_before"], slower["run_after"]) == ("night-11", "night-10")
    assert slower["after"] / slower["before"] == pytest.approx(1.5, rel=0.02)
    assert regressions(server) == []


def test_acknowledging_resets_the_baseline(tank, server):
    send_nights(server, timed(*[10] * 8, *[15] * 4, *[12] * 4))
    (change,) = regressions(server)
    assert baseline_ms(server) == pytest.approx(10, rel=0.02)

    server.post("acknowledgements", {"changes": [change["id"]], "note": " "}, status=400)
    server.post("acknowledgements", {"changes": [change["id"], 999], "note": "x"}, status=404)
    assert len(regressions(server)) == 1
    tank("report", "--acknowledge", f"#{change['id']}", "--note", "safer bounds checks")
    assert regressions(server) == []
    assert baseline_ms(server) == pytest.approx(12, rel=0.02)

    server.send(record(-40, timed(10)))  # A late record has the series worked out again.
    assert regressions(server) == []
    assert "safer bounds checks" in server.text("/model/m.html")


def test_a_step_in_error(server):
    errors = [1e-7, 1e-7, 1e-7, 4e-6, 4e-6, 1e-7]
    kinds = send_nights(server, [result(max_abs_error=error) for error in errors])
    assert kinds == ["", "", "", "less-accurate", "", "more-accurate"]
    assert regressions(server) == []


def test_the_order_of_arrival_does_not_matter(tmp_path):
    rows = [*timed(*[10] * 8, *[14] * 5), *[result(status="crash")] * 2, *timed(14, 14)]
    records = [record(i - len(rows), [row]) for i, row in enumerate(rows)]

    def history(name):
        with serve(Tank(tmp_path / name), "token") as server:
            for each in records:
                server.send(each)
            keys = ("kind", "run_before", "run_after", "regression", "before", "after")
            return [[change[key] for key in keys] for change in server.api("changes")["changes"]]

    in_order = history("in order")
    random.Random(3).shuffle(records)
    assert history("shuffled") == in_order
    assert [change[0] for change in in_order] == ["fixed", "broke", "slower"]


def test_a_pre_merge_run_is_compared_and_stays_out_of_history(server):
    def night(time_ms, **statuses):
        others = [result(name, status=status) for name, status in statuses.items()]
        return [result(median_ms=time_ms), *others]

    for i in range(-8, 0):
        server.send(record(i, night(10 + i % 2 / 10, a="pass" if i < -1 else "crash", b="pass")))
    before = server.text("/")

    def compare(baseline):
        results = night(13, a="crash", b="mismatch")
        changes = server.send(record(0, results, run_id=f"pr {baseline}", baseline=baseline))
        return [(change["model"], change["kind"]) for change in changes]

    assert compare("latest") == [("b", "broke"), ("m", "slower")]
    assert compare("night-2") == [("a", "broke"), ("b", "broke"), ("m", "slower")]
    assert compare("pr latest") == []
    assert server.text("/") == before


def test_a_shard_that_never_reports_is_missing(tank, server):
    plan = [{"model": model, "target": "t", "shard": i} for i, model in enumerate("abc")]

    def shard(night, index):
        return record(night, [result("abc"[index])], shard=index, shard_count=3, assignments=plan)

    for night, index in [(-1, 0), (-1, 1), (-1, 2), (0, 0), (0, 2)]:
        server.send(shard(night, index))
    run = server.api("runs/night0")
    assert (run["missing_shards"], run["verdict"]) == ([1], "incomplete")
    assert headline(server) == "Results are missing"
    assert server.text("/").count("? missing") == 1
    assert "b on t" in server.text("/run/night0.html")
    assert 'tank_results{target="t",outcome="missing"} 1\n' in server.text("/metrics")
    assert "Shard 1/3 is missing" in tank("report", "--check", status=3).stdout

    server.send(shard(0, 1))
    assert headline(server) == "All as expected"
    tank("report", "--check")


def test_old_results_are_not_a_green_night(server):
    server.send(record(-3, [result(target="quiet"), result(target="busy")]))
    assert headline(server).startswith("No run since")
    server.send(record(0, [result(target="busy")]))
    assert headline(server) == "Results are missing"
    assert "no recent results from quiet" in server.text("/")


def test_sending_twice_is_harmless_and_a_later_attempt_wins(server):
    first = record(0, [result(status="crash")])
    changes = server.send(first)
    assert len(changes) == 1
    assert server.send(first) == changes

    assert server.send(record(0.01, [result()], run_id="night0")) == []
    server.send(first)
    assert [row["status"] for row in server.api("results")["results"]] == ["pass"]
    assert server.api("runs/latest")["counts"]["failure"] == 0
    assert regressions(server) == []


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"shard_count": 3}, "another number of shards"),
        ({"snapshot": "sha256:bb"}, "another snapshot"),
        ({"baseline": "latest"}, "another baseline"),
        ({"results": [result("other"), result()]}, "repeats a result of m on t"),
        ({"shard": 0}, "other models or targets"),
    ],
)
def test_a_record_that_disagrees_with_its_run_changes_nothing(server, more, cause):
    run = {"run_id": "r", "shard_count": 2, "snapshot": "sha256:aa"}
    server.send(record(-1, [result()], **run))
    before = json.dumps([server.api("runs"), server.api("results")])
    other = record(0, [result("other")], **run, shard=1) | more
    assert cause in server.post("records", other, status=409)["error"]
    assert json.dumps([server.api("runs"), server.api("results")]) == before


@pytest.mark.parametrize(
    ("peers", "follows"),
    [
        ({"ours, other": "pass"}, "device"),
        ({"theirs, same": "pass"}, "compiler"),
        ({"theirs, other": "pass", "theirs, same": "mismatch"}, "device"),
        ({"theirs, other": "pass", "ours, other": "mismatch"}, "compiler"),
        ({"ours, other": "pass", "theirs, same": "pass"}, "pair"),
        ({"theirs, other": "mismatch"}, "artifact"),
        ({"theirs, other": "pass"}, None),
        ({"ours, other": "infra"}, None),
    ],
)
def test_what_a_failure_follows(server, peers, follows):
    def on(target, status, artifact="sha256:aa"):
        backend, device = target.split(", ")
        return result("m", "c", target, status, backend=backend, device=device, artifact=artifact)

    server.send(record(-0.1, [on(target, status) for target, status in peers.items()]))
    unrelated = on("ours, third", "pass", artifact="sha256:bb")
    (change,) = server.send(record(0, [on("ours, same", "mismatch"), unrelated]))
    assert server.api(f"results/{change['result_after']}")["follows"] == follows


def test_a_slowdown_names_the_kernels_that_grew(server):
    def night(**kernels):
        profile = [{"name": name, "duration_ms": time} for name, time in kernels.items()]
        return result(median_ms=sum(kernels.values()), profile=profile)

    send_nights(server, [night(a=5, b=5)] * 4 + [night(a=5.01, b=9, new=1)] * 3)
    (change,) = regressions(server)
    assert server.api(f"results/{change['result_after']}")["grown_kernels"] == [
        {"name": "b", "before_ms": 5, "after_ms": 9},
        {"name": "new", "before_ms": 0, "after_ms": 1},
    ]


def test_any_two_runs_compare(server):
    old = [result("a"), result("gone"), *(result(m, median_ms=10, driver="1") for m in "bc")]
    new = [result("a", status="crash", driver="2"), result("b", median_ms=40)]
    server.send(record(-9, old))
    server.send(record(0, [*new, result("c", median_ms=10)]))
    answer = server.api("compare", before="night-9", after="latest")
    assert [row["model"] for row in answer["results"]] == ["a", "gone", "b"]
    assert answer["results"][1]["after"] is None
    assert answer["targets"][0]["time_ratio"] == pytest.approx(2)
