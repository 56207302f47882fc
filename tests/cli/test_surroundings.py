"""The command where users really start it: odd paths, no right to write, other locales, pipes."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import BINARY, ROOT, Tank, ordinary_user, program
from support.dashboard import serve
from support.faults import WRONG_SQRT, build_standalone
from support.models import add_roots
from support.stage import DRIFT, Stage

ODD = "mes modèles d'été, 100% [$x] #1"
TOY = "embedding-bag-toy"


@pytest.fixture
def odd(tmp_path, monkeypatch):
    """A tank whose store, working folder and TMPDIR all have odd names."""
    folder = tmp_path / ODD
    (scratch := tmp_path / f"tmp {ODD}").mkdir()
    folder.mkdir()
    monkeypatch.chdir(folder)
    yield Tank(folder / f"tank {ODD}", {"TMPDIR": str(scratch)})
    assert list(scratch.iterdir()) == []


def test_odd_paths_serve_for_stores_remotes_and_outputs(odd):
    (entry,) = odd.json("gen", TOY)["artifacts"]
    odd("push", f"remote {ODD}")
    other = ("--tank", f"other {ODD}")
    odd("fetch", f"remote {ODD}", *other)
    odd("export", TOY, ODD, *other)
    assert odd.json("import", ODD)["digest"] == entry["digest"]
    outputs = ["--output-dir", f"out {ODD}", "--dump", f"dump {ODD}", "--trace", f"{ODD}.json"]
    case = odd.json("show", TOY)["cases"][0]["name"]
    odd("run", TOY, "--case", case, *outputs)
    golden = np.load(f"{ODD}/cases/{case}/golden_0.npy")
    np.testing.assert_allclose(np.load(f"out {ODD}/output_0.npy"), golden, atol=1e-5)
    assert Path(f"dump {ODD}/plan.txt").exists() and Path(f"{ODD}.json").exists()


@pytest.mark.parametrize(
    "backend", ["iree-cpu", pytest.param("iree-vulkan", marks=pytest.mark.full)]
)
def test_odd_paths_go_through_iree(odd, backend):
    add_roots(odd, Path.cwd())
    tools = Path(f"tools {ODD}").absolute()
    tools.symlink_to(Path(program("iree-compile")).parent)
    for log in "", "Compiled earlier":
        (result,) = odd.json("run", "roots", "--backend", backend, "--tools", tools)["results"]
        assert result["status"] == "pass" and result["median_ms"] > 0 and log in result["log"]


@pytest.mark.full
def test_odd_paths_serve_for_a_reproducer(odd):
    add_roots(odd, Path.cwd())
    odd("triage", "roots", "--reproducer", ODD, env=WRONG_SQRT, status=1)
    standalone = build_standalone(Path(ODD).absolute())
    assert subprocess.run([standalone], env=odd.env | WRONG_SQRT).returncode == 1


def test_odd_paths_serve_for_a_job_its_recipe_and_its_commands(odd):
    stage = Stage(odd, Path.cwd() / ODD)
    stage.add("m_a")
    stage.direct(m_a=DRIFT)
    reports = {"html": ODD, "junit": f"{ODD}.xml", "records": f"records {ODD}"}
    stage.configure(remote=f"remote {ODD}", reports=reports)
    line = (ROOT / "nightly/recipes/crontab").read_text().splitlines()[-1].split(maxsplit=5)[-1]
    env = odd.env | {"HOME": str(stage.folder)}
    mailed = subprocess.run(["sh", "-c", line], env=env, capture_output=True, text=True).stdout
    assert "1 failed" in mailed
    assert all((stage.folder / path).exists() for path in reports.values())

    elsewhere = Tank(f"elsewhere {ODD}")
    report = elsewhere.json("report", "--import", stage.folder / reports["records"])
    env |= {"TANK_HOME": str(elsewhere.home)}
    command = report["results"][0]["command"]
    again = subprocess.run(["sh", "-c", command], env=env, capture_output=True, text=True)
    assert again.returncode == 1 and "mismatch" in again.stdout


@pytest.mark.parametrize("has_results", [False, True])
def test_a_tank_that_the_user_cannot_write_to(stage, tmp_path, has_results):
    add_roots(stage.tank, tmp_path)
    if has_results:
        stage.night()
    home = stage.tank.home
    stage.tank("push", home)
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    reader = Tank(home, prefix=ordinary_user())
    try:
        assert "Permission denied" in reader("rm", "m_a", status=3).stderr
        assert "Permission denied" in reader("gen", TOY, status=3).stderr
        assert str(home) in reader("nightly", stage.config, status=3).stderr
        assert len(reader.json("ls")["artifacts"]) == 3
        reader("show", "roots")
        reader("run", "roots")
        reader("export", "roots", tmp_path / "exported")
        reader("push", tmp_path / "elsewhere")
        if has_results:
            reader("report", "--check", "--html", tmp_path / "site")
        else:
            assert "no runs" in reader("report", status=2).stderr
        with serve(reader) as server:
            assert len(server.api("runs")["runs"]) == has_results
            assert "roots" in server.text("/zoo.html")
            Tank(tmp_path / "worker")("fetch", server.url, "roots")
    finally:
        subprocess.run(["chmod", "-R", "u+w", home], check=True)


def test_a_decimal_comma_changes_nothing(tank, worker, tmp_path):
    subprocess.run([program("localedef"), "-ide_DE", "-fISO-8859-1", tmp_path / "de"], check=True)
    tank.env |= {"LOCPATH": str(tmp_path), "LC_ALL": "de"}
    assert subprocess.check_output(["env", "printf", "%.1f", "1"], env=tank.env) == b"1,0"

    spec = tmp_path / "bag.yaml"
    spec.write_text("{family: embedding-bag, rows: 9, dim: 4, mode: mean, scale: 0.25}")
    assert tank.json("gen", spec) == worker.json("gen", spec)
    add_roots(tank, tmp_path)
    job = tmp_path / "job.yaml"
    job.write_text("{models: roots, targets: [{name: t, device: llvmpipe, atol: 0.125}]}")
    (result,) = tank.json("nightly", job, "--csv", tmp_path / "out.csv")["results"]
    assert result["tolerance"] == "atol 0.125" and "--atol=0.125" in result["command"]
    assert f",{result['median_ms']:.6g}," in (tmp_path / "out.csv").read_text()

    tank("triage", "roots", "--reproducer", tmp_path / "bug", env=WRONG_SQRT, status=1)
    standalone = build_standalone(tmp_path / "bug")
    assert subprocess.run([standalone], env=tank.env).returncode == 0
    assert 'not "0,5"' in tank("run", "roots", "--atol=0,5", status=2).stderr


def shell(tank, line):
    return subprocess.run(["bash", "-c", line], env=tank.env, capture_output=True, text=True)


def into_closed_pipe(stage, stream):
    ours, theirs = os.pipe()
    os.close(ours)
    with open(theirs, "w") as pipe:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: pipe}
        return subprocess.run([BINARY, "nightly", stage.config], env=stage.tank.env, **streams)


def test_a_closed_pipe_ends_it_quietly_and_after_the_work(stage):
    done = into_closed_pipe(stage, "stdout")
    assert done.returncode == -signal.SIGPIPE and b"tank:" not in done.stderr
    assert stage.tank.json("report", "--check")["counts"]["pass"] == 2


def test_a_job_that_loses_the_reader_of_its_progress_can_go_on(stage):
    assert into_closed_pipe(stage, "stderr").returncode == -signal.SIGPIPE
    assert stage.night()["counts"]["pass"] == 2


@pytest.mark.parametrize("words", ["ls --json", "gen --list", "gen --list --json", "--help"])
def test_output_that_is_lost_is_an_error(tank, words):
    for redirection, reason in [(">/dev/full", "No space left"), (">&-", "Bad file")]:
        done = shell(tank, f"tank {words} {redirection}")
        assert done.returncode == 3 and f"writing to stdout: {reason}" in done.stderr


def test_lost_output_does_not_hide_a_failure(stage):
    stage.direct(m_a=DRIFT)
    assert shell(stage.tank, f"tank nightly {stage.config} >/dev/full").returncode == 1


def test_closed_streams_are_not_taken_for_files(stage):
    done = shell(stage.tank, f"tank nightly {stage.config} --json <&- 2>&-")
    assert json.loads(done.stdout)["verdict"] == "passed"
    files = [path for path in stage.tank.home.rglob("*") if path.is_file()]
    assert [path for path in files if b"m_a on gpu" in path.read_bytes()] == []
