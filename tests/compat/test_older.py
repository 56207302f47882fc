"""What each release stored opens whole. keep.py wrote the numbered folders, and what they hold."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import Tank, kept, private_mounts
from support.release import store_sample

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(
    scope="module",
    params=[*RELEASES, pytest.param(None, marks=pytest.mark.full)],
    ids=lambda path: path.name if path else "fresh",
)
def sample(request, tmp_path_factory):
    return request.param or store_sample(tmp_path_factory.mktemp("sample") / "stored")


@pytest.fixture
def release(sample, tmp_path):
    return kept.unpack(sample, tmp_path / "release")


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def as_in(old, new):
    """`new` without the keys that a later release has added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_in(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_in, old, new))
    return new


def test_each_release_has_a_folder():
    assert RELEASES
    assert [path.name for path in RELEASES] == sorted(str(i + 1) for i in range(len(RELEASES)))


def test_every_artifact_is_listed_verified_exported_and_run(release, expected, tmp_path):
    tank = Tank(release / "tank")
    assert tank.json("gc")["blobs_removed"] == 0
    assert tank.json("fsck")["faults"] == []
    assert {tag: kept.read_tag(tank, tag) for tag in expected["tags"]} == expected["tags"]
    for ref, artifact in expected["artifacts"].items():
        assert set(artifact["cases"].values()) == {"pass"}
        assert as_in(artifact, kept.read_artifact(tank, ref, tmp_path / ref)) == artifact


def test_every_tag_of_the_remote_is_fetched(release, expected, tank):
    assert tank.json("gc", release / "remote")["blobs_removed"] == 0
    for tag, entries in expected["remote"].items():
        tank("fetch", release / "remote", "--tag", tag)
        assert kept.read_tag(tank, tag) == entries
    assert tank.json("fsck")["faults"] == []


def test_an_export_is_imported(release, tank, tmp_path):
    name = json.loads((release / "export/artifact.json").read_text())["name"]
    tank("import", release / "export")
    files = kept.read_export(release / "export")
    assert as_in(files, kept.read_artifact(tank, name, tmp_path / "again")["files"]) == files


def test_every_result_is_read_back(release, expected):
    history = expected["history"]
    for key in "log", "triage", "reproducer", "profile", "samples_ms", "reason":
        assert any(result[key] for result in history["results"]), key
    assert as_in(history, kept.read_history(release / "tank")) == history


def test_a_read_only_database_is_read_as_it_stands(release):
    with closing(sqlite3.connect(release / "tank/results.db")) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
    mount = 'mount --bind -o ro "$TANK_HOME" "$TANK_HOME" && exec "$@"'
    tank = Tank(release / "tank", prefix=[*private_mounts(), "sh", "-c", mount, "-"])
    report = tank.json("report")
    assert "readonly" in tank("report", "--import", release / "records", status=3).stderr
    assert report == Tank(release / "tank").json("report")


def test_an_infra_that_the_first_release_took_as_known_no_longer_passes(tmp_path):
    tank = Tank(kept.unpack(RELEASES[0], tmp_path / "release") / "tank")
    with closing(sqlite3.connect(tank.home / "results.db")) as connection, connection:
        connection.execute("UPDATE results SET status = 'infra' WHERE outcome = 'known-failure'")
    report = tank.json("report", "--run-id", "good", "--check", status=3)
    assert (report["counts"]["infra"], report["counts"]["known-failure"]) == (1, 0)


def test_the_records_give_the_same_history(release, expected, tank):
    history = expected["history"]
    tank("report", "--import", release / "records")
    for change in history["changes"]:
        if change["note"]:
            tank("report", "--acknowledge", change["id"], "--note", change["note"])
    assert as_in(history, kept.read_history(tank.home)) == history


def test_the_job_goes_on_where_it_left_off(release):
    tank = Tank(release / "tank")
    changes = tank.json("nightly", release / "nightly.yaml")["changes"]
    assert ("fixed", "magnitude", "bad") in [
        (c["kind"], c["model"], c["run_before"]) for c in changes
    ]
    assert tank.json("fsck")["faults"] == []
