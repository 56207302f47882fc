"""This build beside the last release's own binary. test_older.py opens what that binary stores."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import BINARY, ROOT, Tank, kept, lavapipe, release, stateful
from support.dashboard import serve
from support.faults import WRONG_ABS
from support.published import digests

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("sources")]

FIRST_SAMPLE = Path(__file__).with_name("1")
ROUTES = "runs runs/bad results results/1 models models/magnitude changes?state=all"
ROUTES += " compare?before=good&after=bad"

# The release's test files that take little time.
ITS_FILES = (
    "devices expectations gen green history import nightly report run serve shark store usage"
)

# Those of their tests that no longer hold, each with its reason.
OUTDATED = {
    # The zoo has more models.
    "test_gen.py::test_models_are_chosen_by_name_glob_and_label",
    # A calibrated bound can judge tiny outputs, which used to get a refusal or a warning.
    "test_gen.py::test_an_output_that_a_constant_would_pass_is_refused",
    "test_import.py::test_a_single_number_is_doubted_only_if_a_fault_would_give_it[3e-06-True]",
    # A limit on the size of files used to kill the generator. It is now reported like a full disk.
    "test_green.py::test_no_expectation_excuses_the_generator",
}


@pytest.fixture(scope="module")
def sources():
    return release.build()


@pytest.fixture
def old(tmp_path):
    """The release's command, on an empty store."""
    return release.old_tank(tmp_path / "old")


@pytest.fixture
def old_and_new(tmp_path):
    """The release's command and this one, each on its own copy of what the release stored."""
    old, new = (kept.unpack(FIRST_SAMPLE, tmp_path / name) / "tank" for name in ("old", "new"))
    return release.old_tank(old), Tank(new)


# ---- What it offered still works


def test_its_own_tests_pass_on_this_build(sources, tmp_path):
    copy = shutil.copytree(sources, tmp_path / "copy", ignore=shutil.ignore_patterns("release"))
    shutil.copy(BINARY, copy / "build/tank")
    files = [f"tests/cli/test_{name}.py" for name in ITS_FILES.split()]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not full", "--tb=short", *files]
    command += [f"--deselect=tests/cli/{test}" for test in OUTDATED]
    command += [f"--basetemp={tmp_path / 'work'}"]
    done = subprocess.run(["env", "-u", "TANK_TEST_FULL", *command], cwd=copy)
    assert done.returncode == 0


def types_in(value, path=""):
    """Each place in a JSON document, with its type. A null says nothing about the type."""
    if isinstance(value, dict):
        parts = [types_in(member, f"{path}.{key}") for key, member in value.items()]
    else:
        parts = [types_in(item, f"{path}[]") for item in value] if isinstance(value, list) else []
    return {(path, None), (path, None if value is None else type(value).__name__)}.union(*parts)


def use_everything(tank):
    """The JSON of each route and command."""
    with serve(tank) as server:
        said = {route: json.loads(server.text(f"/api/v1/{route}")) for route in ROUTES.split()}
    for line, status in [
        ("devices", 0),
        ("ls", 0),
        ("show embedding-bag-toy", 0),
        ("diff magnitude tables", 0),
        ("report", 0),
        ("run magnitude --profile", 0),
        ("nightly nightly.yaml", 0),
        ("expect known.yaml --run-id bad", 0),
        ("run magnitude", 1),
        ("triage magnitude", 1),
        ("gen embedding-bag-max", 0),
        ("export tables exported", 0),
        ("import exported", 0),
        ("push remote", 0),
        ("rm tables", 0),
        ("fetch remote", 0),
        ("fsck", 0),
        ("gc", 0),
    ]:
        env = lavapipe("debian") | (WRONG_ABS if status else {})
        said[line] = tank.json(*line.split(), env=env, status=status, cwd=tank.home.parent)
    return said


def test_each_json_key_keeps_its_type(old_and_new):
    then, now = (types_in(use_everything(tank)) for tank in old_and_new)
    assert then - now == set()


def test_reports_keep_their_columns_and_test_cases(old_and_new):
    def report(tank):
        tank("report", "--csv=out.csv", "--junit=out.xml", cwd=tank.home.parent)
        with open(tank.home.with_name("out.csv"), newline="") as file:
            rows = list(csv.reader(file))
        cases = ElementTree.parse(tank.home.with_name("out.xml")).iterfind("testsuite/testcase")
        return rows, [(case.attrib, [(part.tag, part.attrib) for part in case]) for case in cases]

    (old_rows, old_cases), (rows, cases) = map(report, old_and_new)
    assert [row[: len(old_rows[0])] for row in rows] == old_rows
    assert cases == old_cases


# ---- It refuses what it cannot judge


def refusal(version):
    return f"has format {version}, and this tank reads up to 1; use a newer tank"


@pytest.fixture
def remote(tank, tmp_path):
    """Holds a model with calibrated bounds, one with fixed tolerances and one with state."""
    (spec := tmp_path / "calibrated.yaml").write_text("{family: embedding, rows: 9, dim: 4}")
    tank("gen", spec, "embedding-bag-toy")
    stateful.add(tank, tmp_path / "tally", filled=2)
    tank("push", tmp_path / "remote")
    return tmp_path / "remote"


def test_it_fetches_and_runs_the_other_models_of_a_remote(old, tank, remote):
    assert digests(old.json("ls", remote)) == digests(tank.json("ls"))
    assert f"calibrated: it {refusal(2)}" in old("fetch", remote, status=2).stderr
    results = old.json("run", "*", env=lavapipe("debian"))["results"]
    assert {(r["model"], r["status"]) for r in results} == {("embedding-bag-toy", "pass")}


def test_its_job_names_each_newer_model_and_runs_the_others(old, remote, tmp_path):
    job = tmp_path / "job.yaml"
    job.write_text("{remote: remote, mode: consume, targets: {name: t, device: llvmpipe}}")
    results = {r["model"]: r for r in old.json("nightly", job, status=3)["results"]}
    assert results["embedding-bag-toy"]["status"] == "pass"
    for model, version in ("calibrated", 2), ("tally", 3):
        assert results[model]["status"] == "infra" and refusal(version) in results[model]["message"]


def test_it_refuses_newer_stores_and_exports(old, tank, remote, tmp_path):
    assert refusal(3) in old("ls", "--tank", tank.home, status=2).stderr
    assert refusal(2) in old("gc", remote, status=2).stderr
    for model, version in ("calibrated", 2), ("tally", 3):
        tank("export", model, folder := tmp_path / f"exported-{model}")
        assert refusal(version) in old("import", folder, status=2).stderr


@pytest.mark.parametrize("version", [2, 3, 4])
def test_it_refuses_a_newer_database(old, version):
    old("gen", "embedding-bag-toy")
    stored = gzip.decompress((ROOT / f"tests/compat/{version}/tank/results.db.gz").read_bytes())
    (old.home / "results.db").write_bytes(stored)
    assert refusal(version) in old("report", status=2).stderr
    assert (old.home / "results.db").read_bytes() == stored


def test_it_reads_a_record_unless_something_was_only_compiled(old, stage):
    stage.night("--records", stage.folder / "ran")
    assert old.json("report", "--import", stage.folder / "ran")["counts"]["pass"] == 2

    stage.configure(targets={"name": "t", "device": "llvmpipe", "compile_only": True})
    stage.night("--records", stage.folder / "compiled", status=None)
    assert refusal(2) in old("report", "--import", stage.folder / "compiled", status=2).stderr
