"""What a job records of the binaries, layers and variables that it ran with, and its links."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BINARY, lavapipe, lavapipe_library
from support.dashboard import record, result, serve
from support.faults import WRONG_SQRT
from support.models import add_roots


def digest(path):
    return f"sha256:{hashlib.sha256(Path(path).read_bytes()).hexdigest()}"


def differences(report):
    [change] = report["changes"]
    return {row["name"]: (row["before"], row["after"]) for row in change["differences"]}


def rerun(tank, command):
    return subprocess.run(command, shell=True, env=tank.env, capture_output=True, text=True)


@pytest.fixture
def job(tank, tmp_path):
    add_roots(tank, tmp_path)
    settings = {"models": "roots", "triage_budget": 0, "targets": {"name": "t", "device": "llvm"}}
    (tmp_path / "job.yaml").write_text(json.dumps(settings))
    return tmp_path / "job.yaml"


def test_a_new_layer_and_its_variables_are_what_changed(tank, job, tmp_path):
    secrets = {
        "VK_API_TOKEN": "hunter2",
        "MESA_UPLOAD": "https://me:hunter2@example.com",
        "A": "hunter2",
    }
    tank("nightly", job)
    env = WRONG_SQRT | secrets | {"RADV_DEBUG": "it's nocache"}
    report = tank.json("nightly", job, "--markdown", tmp_path / "a.md", env=env, status=1)
    changed = differences(report)
    assert "VK_LAYER_TANK_faulty" in changed["layers"][1].split()
    assert changed["RADV_DEBUG"] == (None, "it's nocache")
    assert changed["faulty_layer.so"] == (None, digest(BINARY.with_name("faulty_layer.so")))
    assert "libvulkan_lvp.so" in report["results"][0]["binaries"].keys() - changed.keys()
    assert "hunter2" not in json.dumps(report)
    with serve(tank) as server:
        assert "VK_LAYER_TANK_faulty" in server.text("/")
        assert changed["faulty_layer.so"][1] in server.text("/result/2.html")

    # The layer is chosen by variables of the loader's, which the command sets, and told by its own.
    command = f"FAULT_FUNCTION=31 {report['results'][0]['command']}"
    assert "mismatch" in rerun(tank, command).stdout


@pytest.mark.full
def test_a_driver_that_was_rebuilt_under_one_version_is_told_apart_and_pinned(tank, job, tmp_path):
    manifest = json.loads(Path(lavapipe("debian")["VK_DRIVER_FILES"]).read_text())
    seen = []
    for name in "old", "new":
        (folder := tmp_path / name).mkdir()
        library = folder / "libvulkan_lvp.so"
        library.write_bytes(lavapipe_library().read_bytes() + name.encode())
        manifest["ICD"]["library_path"] = str(library)
        (folder / "icd.json").write_text(json.dumps(manifest))
        (tmp_path / "current").unlink(missing_ok=True)
        (tmp_path / "current").symlink_to(name)
        env = {"VK_DRIVER_FILES": str(tmp_path / "current/icd.json")}
        [row] = tank.json("nightly", job, "--run-id", name, env=env)["results"]
        assert f"VK_DRIVER_FILES={folder}/icd.json" in row["command"]
        seen.append(digest(library))
    with serve(tank) as server:
        [target] = server.api("compare", before="old", after="new")["targets"]
    assert target["differences"] == [
        {"name": "libvulkan_lvp.so", "before": seen[0], "after": seen[1]}
    ]


@pytest.mark.parametrize("program", ["actor", "{link}/actor", "sh {link}/actor"])
def test_a_command_runs_the_build_that_failed_after_the_link_has_moved(stage, program):
    link = stage.folder / "current"
    for name in "good", "bad":
        (stage.folder / name).mkdir()
        shutil.copy(stage.folder / "actor", stage.folder / name)
    with (stage.folder / "bad/actor").open("a") as actor:
        actor.write(f'cp {stage.folder}/wrong.npy "$output"\n')
    run = f"{program.format(link=link)} {{function}} {{device}} {{inputs}} {{outputs}}"
    tools = {"tools": str(link)} if program == "actor" else {}
    stage.configure(models="m_a", targets=[stage.target(run_command=run, **tools)])
    for name, status in ("good", 0), ("bad", 1):
        link.unlink(missing_ok=True)
        link.symlink_to(name)
        report = stage.night(status=status)
    builds = tuple(digest(stage.folder / name / "actor") for name in ("good", "bad"))
    assert differences(report) == {"actor": builds}

    link.unlink()
    link.symlink_to("good")
    assert "mismatch" in rerun(stage.tank, report["results"][0]["command"]).stdout


def test_results_from_before_the_inventory_show_no_difference_in_it(tank):
    known = {"layers": "", "variables": {"VK_A": "1"}, "binaries": {"a.so": "sha256:00"}}
    with serve(tank, "token") as server:
        server.send(record(-1, [result()]))
        [change] = server.send(record(0, [result(status="crash", **known)]))
    assert change["differences"] == []


@pytest.mark.parametrize(
    "name, repository, values, links",
    [
        (
            "commit",
            {"repository": "git@github.com:iree-org/iree.git"},
            ("1f0c", "9a2e"),
            [
                "https://github.com/iree-org/iree/" + path
                for path in ("commit/1f0c", "commit/9a2e", "compare/1f0c...9a2e")
            ],
        ),
        (
            "mesa_commit",
            {"mesa_repository": "https://gitlab.freedesktop.org/mesa/mesa/"},
            ("1f0c", "9a2e"),
            ["https://gitlab.freedesktop.org/mesa/mesa/-/compare/1f0c...9a2e"],
        ),
        (
            "source",
            {},
            ("https://example.com/a/commit/1f0c", "https://example.com/a/commit/9a2e"),
            ["https://example.com/a/commit/9a2e", "https://example.com/a/compare/1f0c...9a2e"],
        ),
        ("ci", {}, ("", 'https://example.com/"><b>'), ["https://example.com/%22%3E%3Cb%3E"]),
        ("commit", {}, ("1f0c", "9a2e"), []),
        ("commit", {"repository": "javascript:alert(1)//"}, ("1f0c", "javascript:alert(1)"), []),
    ],
)
def test_labels_link_to_commits_and_ranges(tank, tmp_path, name, repository, values, links):
    with serve(tank, "token") as server:
        for night, value, status in zip((-1, 0), values, ("pass", "crash"), strict=True):
            server.send(record(night, [result(status=status)], labels={name: value, **repository}))
        front = server.text("/")
    assert all(f'href="{link}"' in front for link in links)
    assert ('rel="noreferrer"' in front) == bool(links) and 'href="javascript' not in front
    tank("report", "--markdown", tmp_path / "a.md")
    for link in links:
        assert (f"]({link})" in (tmp_path / "a.md").read_text()) == ("compare" in link)
