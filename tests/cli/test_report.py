"""`tank report`: importing records, and each format as another program reads it."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from support.dashboard import pack, record, result, serve

MARKUP = '=1+1 <b a="&amp;">]]> | *x* `y` [z](u)'
RESULTS = [
    result("good", median_ms=1.5, samples_ms=[1, 1.5, 2], dispatches=4, driver="Mesa"),
    result(MARKUP, status="mismatch", message=f"{MARKUP}\nmore", log=f"\x1b[31m{MARKUP}"),
    result("known", status="crash", outcome="known-failure", reason="bug 12"),
    result("offline", status="infra"),
    result("mended", outcome="unexpected-pass", reason="bug 13"),
]


@pytest.fixture
def records(tmp_path):
    """A folder with shard 0 of 2."""
    folder = tmp_path / "records"
    folder.mkdir()
    (folder / "0.json.gz").write_bytes(pack(record(0, RESULTS, shard_count=2)))
    return folder


def test_junit(tank, records, tmp_path):
    tank("report", "--import", records, "--junit", tmp_path / "out", "--check", status=1)
    [suite] = suites = ElementTree.parse(tmp_path / "out").getroot()
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["6", "2", "2", "1"]
    assert (suites.get("name"), suite.get("name")) == ("tank night0", "tank")
    for problem in (case[0] for case in suite if len(case)):
        assert problem.text.split() == problem.get("message").split()
    assert {case.get("classname"): [child.tag for child in case] for case in suite} == {
        "shards": ["error"],
        "t.good": [],
        f"t.{MARKUP}": ["failure", "system-err"],
        "t.known": ["skipped"],
        "t.offline": ["error"],
        "t.mended": ["failure"],
    }
    assert suite.find("*/system-err").text == f"\ufffd[31m{MARKUP}"


def test_csv(tank, records, tmp_path):
    tank("report", "--import", records, "--csv", tmp_path / "out")
    with open(tmp_path / "out", newline="") as file:
        rows = {row["model"]: row for row in csv.DictReader(file)}
    assert len(rows) == len(RESULTS)
    assert (rows["good"]["median_ms"], rows["good"]["driver"]) == ("1.5", "Mesa")
    assert rows[f"'{MARKUP}"]["message"] == f"'{MARKUP}\nmore"


def test_a_formula_after_spaces_is_guarded_too(tank, tmp_path):
    (tmp_path / "0.json.gz").write_bytes(pack(record(0, [result(message="  =1+1")])))
    tank("report", "--import", tmp_path / "0.json.gz", "--csv", tmp_path / "out")
    assert '"\'  =1+1"' in (tmp_path / "out").read_text()


def test_markdown(tank, records, tmp_path):
    tank("report", "--import", records, "--markdown", tmp_path / "out")
    html = MarkdownIt().enable("table").render((tmp_path / "out").read_text())
    page = ElementTree.fromstring(f"<page>{html}</page>")
    assert page.find("h2").text == "tank run night0: failed"
    assert page.find("p/strong").tail == " 1"
    rows = [[cell.text for cell in row] for row in page.iterfind("table/tbody/tr")]
    assert ["mismatch", MARKUP, "c", "t", f"{MARKUP} more", None] in rows
    assert ["known crash", "known", "c", "t", "bug 12", None] in rows


def test_json(tank, records):
    report = tank.json("report", "--import", records)
    assert (report["verdict"], report["missing_shards"]) == ("failed", [1])
    assert [change["model"] for change in report["open_regressions"]] == [MARKUP]
    stored = {row["model"]: row for row in report["results"]}
    for row in RESULTS:
        assert all(stored[row["model"]][key] == row[key] for key in row.keys() - {"log"})


def test_a_bad_file_is_named_and_the_others_are_imported(tank, records):
    (records / "!.json").write_text("{}")
    saved = json.dumps(record(0, [result()], shard=1, shard_count=2), indent=1)
    (records / "1.JSON").write_text(saved, encoding="utf-8-sig", newline="\r\n")
    done = tank("report", "--import", records, "--json", status=2)
    assert "!.json is not a run record" in done.stderr
    assert json.loads(done.stdout)["missing_shards"] == []


def test_processes_share_a_new_database(tank, tmp_path):
    def add(index):
        path = tmp_path / f"{index}.json.gz"
        path.write_bytes(pack(record(0, [result(f"m{index}")], shard=index, shard_count=8)))
        tank("report", "--import", path)

    with ThreadPoolExecutor(8) as workers:
        list(workers.map(add, range(8)))
    assert tank.json("report", "--check")["counts"]["pass"] == 8


def test_a_damaged_database_is_named(tank, records):
    tank("report", "--import", records)
    database = tank.home / "results.db"
    database.write_bytes(b"not a database" * 100)
    assert "results.db" in tank("report", status=1).stderr


def test_what_is_not_there(tank, records, tmp_path):
    assert "tank nightly" in tank("report", "--check", status=2).stderr
    assert "holds no run records" in tank("report", "--import", tmp_path, status=2).stderr
    assert 'no run "x"' in tank("report", "--import", records, "--run-id", "x", status=2).stderr
    assert "go together" in tank("report", "--acknowledge", "1", status=2).stderr
    assert "such as 12,13" in tank("report", "--acknowledge", "x", "--note", "n", status=2).stderr


def test_old_logs_are_dropped_but_not_results_nor_what_explains_a_change(tank, tmp_path):
    statuses = {-50: "pass", -40: "pass", -30: "crash", -20: "crash", -2: "crash", -1: "crash"}
    with serve(tank, "secret") as server:
        server.send(record(-60, [result("retired", log="-60")]))
        for night, status in statuses.items():
            server.send(record(night, [result(status=status, log=str(night))]))

        def logs():
            return [server.api(f"results/{i}")["log"] for i in range(1, 8)]

        assert tank.json("gc", "--keep-logs", 10, "--dry-run")["logs_removed"] == 2
        assert all(logs())
        assert tank.json("gc", "--keep-logs", 10)["logs_removed"] == 2
        assert logs() == ["-60", None, "-40", "-30", None, "-2", "-1"]
    assert "has no results" in tank("gc", tmp_path, "--keep-logs", 1, status=2).stderr
