"""The nightly job triages one cause once, however many models show it."""

import json
import re

import numpy as np
import pytest

from support.dashboard import serve
from support.faults import WRONG_ABS, WRONG_SQRT, damaged_opcode, red_faults, shaders_of
from support.foreign import Sample

FUNCTIONS = {"sqrt": np.sqrt, "absf": np.abs, "floor": np.floor}


def add_chain(tank, folder, name, size, steps):
    kind = f"tensor<{size}xf32>"
    y = x = np.linspace(2.5, 90.5, size, dtype=np.float32) * (-1 if "absf" in steps else 1)
    lines = [f"func.func @forward(%v0: {kind}) -> {kind} {{"]
    for i, step in enumerate(steps):
        lines.append(f"%v{i + 1} = math.{step} %v{i} : {kind}")
        y = FUNCTIONS[step](y)
    sample = Sample("\n".join([*lines, f"return %v{len(steps)} : {kind}", "}"]), [x], [y])
    tank("import", *sample.write(folder / name), "--name", name)


def night(tank, folder, env):
    job = {"models": "m_*", "targets": {"name": "t", "device": "llvmpipe"}}
    (folder / "job.yaml").write_text(json.dumps(job))
    report = tank.json("nightly", folder / "job.yaml", env=env, status=1)
    return {row["model"]: row["triage"] for row in report["results"]}


def test_models_that_show_one_cause_share_its_reproducer(tank, tmp_path):
    add_chain(tank, tmp_path, "m_a", 8, ["sqrt"])
    add_chain(tank, tmp_path, "m_b", 33, ["floor", "sqrt"])
    found = night(tank, tmp_path, WRONG_SQRT)
    assert found["m_a"]["cause"] == found["m_b"]["cause"]
    assert re.fullmatch(r"mismatch in \S+math.sqrt\S* f32", found["m_a"]["cause"])
    assert found["m_a"]["same_cause_as"] is None
    assert found["m_b"]["same_cause_as"] == {"model": "m_a", "case": "sample"}
    assert "It has the same cause as the failure of m_a, sample." in found["m_b"]["summary"]
    with serve(tank) as server:
        assert [bool(server.api(f"results/{i}")["reproducer"]) for i in (1, 2)] == [True, False]
        assert "reproducer/1.zip" in server.text("/result/2.html")


@pytest.mark.full
def test_a_model_that_only_has_the_same_operation_is_triaged_by_itself(tank, tmp_path):
    """The root is wrong only in the first model's size, and the second has another fault."""
    add_chain(tank, tmp_path, "m_a", 8, ["sqrt"])
    add_chain(tank, tmp_path, "m_b", 33, ["absf", "sqrt"])
    shaders = shaders_of(tank, "m_a", "sample", tmp_path / "dump")
    _, env = next(red_faults(tank, "m_a", "sample", shaders, 0))
    found = night(tank, tmp_path, WRONG_ABS | env)
    assert "sqrt" in found["m_a"]["cause"] and "absf" in found["m_b"]["cause"]
    assert found["m_b"]["same_cause_as"] is None


@pytest.mark.full
def test_a_crash_with_a_known_cause_is_not_bisected_again(tank, tmp_path):
    add_chain(tank, tmp_path, "m_a", 8, ["floor", "sqrt"])
    add_chain(tank, tmp_path, "m_b", 33, ["floor"] * 20 + ["sqrt"] + ["floor"] * 9)
    found = night(tank, tmp_path, damaged_opcode(12, extended=31, effect="refuse"))
    assert found["m_b"]["same_cause_as"]["model"] == "m_a"
    assert [op["op"] for op in found["m_b"]["culprit"]["ops"]] == [
        op["op"] for op in found["m_a"]["culprit"]["ops"]
    ]
    assert found["m_b"]["compilations"] <= 3


def test_a_tool_that_fails_on_everything_is_looked_at_once(stage):
    stage.configure(triage_budget=300, targets=[stage.target(run_command="false {outputs}")])
    done = stage.tank("nightly", stage.config, status=1)
    assert done.stderr.count("Triaging") == done.stderr.count("on the simplest models too") == 1
