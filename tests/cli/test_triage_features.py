"""`tank triage` switches off each optional feature that a failing run had on."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from support import lavapipe
from support.compute import tensor_type
from support.dashboard import serve
from support.faults import WRONG_SQRT, damaged_opcode
from support.foreign import Sample
from support.models import add_roots


def sample_of(body, golden, *inputs):
    """`body` makes %r, of the type !R, from %a and %b. They have the type !T, and %zeros has !R."""
    zero = "0" if golden.dtype.kind == "i" else "0.0"
    ir = f"""func.func @f(%a: !T, %b: !T) -> !R {{
      %zeros = arith.constant dense<{zero}> : !R
      {body}
      return %r : !R
    }}"""
    ir = ir.replace("!T", tensor_type(inputs[0])).replace("!R", tensor_type(golden))
    return Sample(ir, list(inputs), [golden])


def draw(dtype):
    return dtype(np.random.default_rng(0).integers(-9, 10, (2, 64, 64)))


def exponentials():
    a, b = draw(np.float32)
    return sample_of("%r = math.exp %a : !T", np.exp(a), a, b)


def half_products():
    a, b = draw(np.float16)
    return sample_of("%r = arith.mulf %a, %b : !T", a * b, a, b)


def row_sums():
    a, b = draw(np.float32)
    body = "%r = linalg.reduce {arith.addf} ins(%a : !T) outs(%zeros : !R) dimensions = [1]"
    return sample_of(body, a.sum(1), a, b)


def matmul(narrow, wide):
    a, b = draw(narrow)
    body = "%r = linalg.matmul ins(%a, %b : !T, !T) outs(%zeros : !R) -> !R"
    return sample_of(body, wide(a) @ wide(b), a, b)


@dataclass
class Feature:
    on: list  # The flags with which lavapipe uses it.
    damage: dict  # For damaged_opcode: an instruction that shaders have only with it.
    model: object  # Gives a Sample whose shaders have that instruction.


# By the flag that switches it off. The opcodes are those of OpCooperativeMatrixMulAddKHR, OpFMul,
# OpSDot, OpGroupNonUniformFAdd and OpExtInst, for Exp.
FEATURES = {
    "matrices=off": Feature(
        ["matrices=on"], {"opcode": 4459}, lambda: matmul(np.float16, np.float32)
    ),
    "half=off": Feature(["half=on"], {"opcode": 133, "width": 16}, half_products),
    "dot=off": Feature(["dot=on"], {"opcode": 4450}, lambda: matmul(np.int8, np.int32)),
    "subgroups=off": Feature(["subgroups=on"], {"opcode": 350}, row_sums),
    "math=tank": Feature(["math=builtin"], {"opcode": 12, "extended": 27}, exponentials),
}

# Features that are on in each row's run too.
BYSTANDERS = {"dot=off": "dot=on", "subgroups=off": "subgroups=on"}


def as_options(flags):
    return [word for flag in flags for word in ("--flag", flag)]


def prepare(tank, folder, feature, effect=None):
    """Imports the feature's model as `m`, and gives the environment of a driver that fails it."""
    tank("import", *feature.model().write(folder / "m"), "--name", "m")
    return lavapipe("conda") | damaged_opcode(**feature.damage, effect=effect)


def outcomes(found):
    return {entry["flag"]: entry["goes_away"] for entry in found["features"]}


@pytest.mark.parametrize("off", FEATURES)
def test_the_feature_that_a_mismatch_needs_is_named(tank, tmp_path, off):
    env = prepare(tank, tmp_path, FEATURES[off])
    options = as_options(["tiling=gpu", *BYSTANDERS.values(), *FEATURES[off].on])
    bug = tmp_path / "bug"
    found = tank.json("triage", "m", *options, "--reproducer", bug, env=env, status=1)
    assert (found["status"], found["verdict"]) == ("mismatch", "kernel")
    assert outcomes(found) == dict.fromkeys(BYSTANDERS, False) | {off: True}
    sentence = f"The fault goes away with `{off}`."
    assert found["summary"].endswith(f". {sentence}") and found["summary"].count(sentence) == 1
    assert sentence in (bug / "README.md").read_text()
    tank("run", "m", *options, "--flag", off, env=env)


@pytest.mark.parametrize("effect, status", [("crash", "crash"), ("refuse", "compile-error")])
def test_so_is_the_one_that_the_driver_cannot_compile(tank, tmp_path, effect, status):
    env = prepare(tank, tmp_path, FEATURES["math=tank"], effect)
    found = tank.json("triage", "m", "--flag", "math=builtin", env=env, status=1)
    assert (found["status"], found["complete"]) == (status, True)
    assert found["features"] == [{"flag": "math=tank", "status": "pass", "goes_away": True}]
    assert "narrows to" in found["summary"] and found["summary"].count("`math=tank`") == 1


def test_a_fault_that_needs_no_feature_stays(tank, tmp_path):
    add_roots(tank, tmp_path)
    env = lavapipe("conda") | WRONG_SQRT
    plain = tank.json("triage", "roots", env=env, status=1)
    assert plain["features"] == [] and "`" not in plain["summary"]
    found = tank.json("triage", "roots", *as_options(BYSTANDERS.values()), env=env, status=1)
    assert found["summary"].endswith("The fault stays with `dot=off`, and with `subgroups=off`.")
    assert found["compilations"] == plain["compilations"] + len(BYSTANDERS)


def test_a_healthy_run_tries_nothing(tank, tmp_path):
    add_roots(tank, tmp_path)
    assert tank.json("triage", "roots", "--flag", "math=builtin")["features"] == []


def test_the_dashboard_names_the_feature(tank, tmp_path):
    env = prepare(tank, tmp_path, FEATURES["math=tank"])
    target = {"name": "t", "device": "llvmpipe", "flags": ["math=builtin"], "environment": env}
    (tmp_path / "job.yaml").write_text(json.dumps({"models": "m", "targets": target}))
    tank("nightly", tmp_path / "job.yaml", status=1)
    with serve(tank, "token") as server:
        page = server.text("/result/1.html")
    assert "The fault goes away with" in page and "widened for" in page
