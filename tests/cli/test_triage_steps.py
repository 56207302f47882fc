"""`tank triage`, the nightly job and its expectations, on a model with state."""

import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from support import rounds, stateful
from support.dashboard import serve
from support.faults import LAYER, build_standalone
from support.slight_faults import plant_in_shader

COMMAND = ["--backend=command", f"--run-command={stateful.runner()}"]


@pytest.fixture
def tally(tank, tmp_path):
    """Its steps are at the positions 0, 3, 4 and 5."""
    return stateful.add(tank, tmp_path / "tally")


@pytest.mark.full
def test_a_sound_model_with_state_is_healthy(tank, tally):
    found = tank.json("triage", "tally")
    assert (found["verdict"], found["step"], found["culprit"]) == ("healthy", None, None)
    assert found["kernels"]
    assert tank.json("triage", "tally", *COMMAND)["verdict"] == "healthy"


def test_a_wrong_kernel_is_found_in_its_step_and_reproduced(tank, tally, tmp_path):
    """The shader that writes one token's row into the cache is not the prompt's."""
    tank("run", "tally", "--repeat=0", "--dump", tmp_path / "dump")
    halved = SimpleNamespace(
        op="append", in_shader=lambda text: text.replace("= vec4(", "= 0.5 * vec4(")
    )
    env, dispatch = plant_in_shader(tmp_path / "dump/step_1", halved)
    found = tank.json("triage", "tally", "--reproducer", tmp_path / "bug", env=env, status=1)
    assert (found["case"], found["verdict"], found["step"]) == ("story", "kernel", 1)
    assert found["summary"].startswith("Step 1: The first wrong kernel is")
    assert found["culprit"]["dispatch"] == dispatch

    program = build_standalone(tmp_path / "bug")
    assert subprocess.run([program], env=tank.env | env, capture_output=True).returncode == 1
    assert subprocess.run([program], env=tank.env, capture_output=True).returncode == 0
    tank("import", tmp_path / "bug", "--name=regression")
    tank("run", "regression")
    tank("run", "regression", env=env, status=1)


@pytest.mark.parametrize(
    "fault, status, fails_at, begins_at",
    [("stray 3", "mismatch", 2, 1)]
    + rounds([], [("logits 4", "mismatch", 2, 2), ("exit 3", "crash", 1, 1)]),
)
def test_the_step_in_which_a_fault_begins_is_named(tank, tally, fault, status, fails_at, begins_at):
    found = tank.json("triage", "tally", *COMMAND, env={"FAULT": fault}, status=1)
    assert (found["status"], found["verdict"], found["step"]) == (status, "kernel", begins_at)
    assert found["message"].startswith(f"step {fails_at}: ")


@pytest.mark.full
def test_a_wrong_golden_of_a_late_step_is_blamed_and_a_narrow_tolerance_is(tank, tally):
    found = tank.json("triage", "tally", "--atol=1e-12", "--rtol=0", status=1)
    assert (found["verdict"], found["culprit"]) == ("rounding", None)

    golden = tally / "cases/story/step_2_golden_0.npy"
    np.save(golden, np.load(golden) + np.float32(0.5))
    tank("import", tally)
    found = tank.json("triage", "tally", status=1)
    assert found["verdict"] == "golden" and "the golden of step 2" in found["summary"]


@pytest.mark.full
def test_a_fault_that_needs_the_steps_in_one_process_is_told_from_a_wrong_kernel(tank, tally):
    [result] = tank.json("run", "tally", "--repeat=0")["results"]
    env = LAYER | {"FAULT_AFTER": str(result["dispatches"] - 1)}
    found = tank.json("triage", "tally", env=env, status=1)
    assert (found["verdict"], found["culprit"]) == ("unstable", None)


@pytest.mark.full
def test_a_job_records_steps_and_knows_a_failure_by_its_step(tank, tally, tmp_path):
    def night(fault, status):
        target = {
            "name": "t",
            "backend": "command",
            "device": "cpu",
            "environment": {"FAULT": fault},
        }
        target["run_command"] = f"{stateful.runner()} {{timings}}"
        job = {"models": "tally", "targets": target, "expectations": "known.yaml", "repeat": 1}
        (tmp_path / "job.yaml").write_text(json.dumps(job | {"triage_budget": 0}))
        return tank.json("nightly", tmp_path / "job.yaml", status=status)

    (tmp_path / "known.yaml").touch()
    [row] = night("none -1", 0)["results"]
    assert (row["prompt_ms"], row["token_ms"], row["step"]) == (30, 14, None)
    [change] = night("logits 4", 1)["changes"]
    assert (change["kind"], change["step"]) == ("broke", 2)
    with serve(tank) as server:
        assert "30.0 ms for the prompt, 14.0 ms a token" in server.text("/result/1.html")
        assert "cache → past" in server.text("/model/tally.html")

    tank("expect", tmp_path / "known.yaml")
    assert night("logits 4", 0)["results"][0]["outcome"] == "known-failure"
    assert "it is for step 2" in night("logits 3", 1)["results"][0]["reason"]
