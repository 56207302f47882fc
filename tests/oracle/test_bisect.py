"""`tank triage` on real IREE, behind wrappers that give it a fault."""

import math

import numpy as np
import pytest

from support.iree_faults import faulty_iree, import_chain


def names(findings):
    return [op["name"] for op in findings["culprit"]["ops"]]


def test_a_miscompiled_op_kind_is_narrowed_to_that_op(tank, tmp_path):
    tank("gen", "bert-tiny")
    faulty = faulty_iree(tmp_path / "tools", "sed -i 's/math.erf/math.tanh/' \"$ir\"")
    bug = tmp_path / "bug"
    found = tank.json(
        "triage", "bert-tiny", "--case", "one-token", *faulty, "--reproducer", bug, status=1
    )
    assert (found["status"], found["verdict"]) == ("mismatch", "kernel")
    [op] = found["culprit"]["ops"]
    assert op["name"].startswith("encoder.layer.0.intermediate")
    assert "math.erf" in op["body"]
    assert op["type"] == "f32[1,1,160]"

    # The reproducer is that op alone, smaller, and serves as a regression case.
    ir = (bug / "model.mlir").read_text()
    assert ir.count("linalg.generic") == 1 and "tensor<1x1x5xf32>" in ir
    golden, actual = (np.load(bug / f"cases/one-token/{k}_0.npy") for k in ("golden", "actual"))
    assert np.abs(golden - actual).max() > 1e-4
    assert "math.erf" in (bug / "README.md").read_text()
    tank("import", bug, "--name", "regression")
    [result] = tank.json("run", "regression", *faulty, "--repeat", 0, status=1)["results"]
    assert result["status"] == "mismatch"
    tank("run", "regression", "--backend", "iree-cpu", "--repeat", 0)


def test_a_compile_error_takes_a_logarithmic_number_of_compilations(tank, tmp_path):
    steps = ["sin", "cos"] * 16
    steps[3] = "erf"
    import_chain(tank, tmp_path / "model", steps)
    faulty = faulty_iree(tmp_path / "tools", 'grep -q math.erf "$ir" && echo "no erf" && exit 1')
    found = tank.json("triage", "chain", *faulty, status=1)
    assert (found["status"], found["verdict"]) == ("compile-error", "kernel")
    assert names(found) == ["step3.erf"]
    assert found["compilations"] <= 1 + 2 * math.log2(len(steps))


def test_a_crash_that_needs_two_ops_keeps_both(tank, tmp_path):
    """The module compiles, but lacks the function that is called."""
    import_chain(tank, tmp_path / "model", ["sin", "erf", "tanh", "cos"])
    script = 'grep -q math.erf "$ir" && grep -q math.tanh "$ir" && sed -i s/@forward/@lost/ "$ir"'
    found = tank.json("triage", "chain", *faulty_iree(tmp_path / "tools", script), status=1)
    assert (found["status"], found["verdict"]) == ("crash", "kernel")
    assert names(found) == ["step1.erf", "step2.tanh"]


def test_a_sound_compiler_is_healthy_and_a_wrong_golden_is_blamed(tank, tmp_path):
    import_chain(tank, tmp_path / "model", ["sin", "erf"])
    assert tank.json("triage", "chain", "--backend", "iree-cpu")["verdict"] == "healthy"
    tight = ["--atol", "1e-12", "--rtol", "0"]
    found = tank.json("triage", "chain", "--backend", "iree-cpu", *tight, status=1)
    assert (found["verdict"], found["culprit"]) == ("rounding", None)

    golden = tmp_path / "model/golden_0.npy"
    np.save(golden, np.load(golden) + np.float32(0.01))
    files = ["--input", golden.with_name("input_0.npy"), "--golden", golden]
    tank("import", golden.with_name("model.mlir"), *files, "--name", "chain")
    found = tank.json("triage", "chain", "--backend", "iree-cpu", status=1)
    assert (found["verdict"], found["culprit"]) == ("golden", None)


@pytest.mark.full
def test_irees_own_nan_on_minilm_is_narrowed(tank):
    """Compiled for an NVIDIA GPU and run on lavapipe, MiniLM gives NaN with no error."""
    tank("gen", "minilm-l12")
    target = ["--backend", "iree-vulkan", "--device", "llvmpipe"]
    flag = "--flag=--iree-vulkan-target=ampere"
    found = tank.json("triage", "minilm-l12", "--case", "hello", *target, flag, status=1)
    assert found["verdict"] == "kernel"
    assert len(names(found)) <= 3


def test_a_mistyped_flag_is_not_laid_at_an_operation(tank, tmp_path):
    import_chain(tank, tmp_path / "model", ["sin", "erf"])
    options = ["--backend", "iree-cpu", "--flag=--iree-opt-levl=O2", "--reproducer", tmp_path / "b"]
    found = tank.json("triage", "chain", *options, status=2)
    assert "no operation is at fault" in found["error"] and "--iree-opt-levl=O2" in found["error"]
    assert "culprit" not in found and not (tmp_path / "b").exists()


def test_a_search_that_runs_out_of_time_names_no_culprit(tank, tmp_path):
    """The compiler fails at once on the whole model, and hangs on any part of it."""
    import_chain(tank, tmp_path / "model", ["sin", "erf", "tanh", "cos"])
    script = (
        'grep -q math.sin "$1" && grep -q math.cos "$1" && exit 1\n'
        'grep -q math "$1" && exec sleep 600\ntouch "$2"\n'
    )
    (tmp_path / "compile").write_text(script)
    commands = [
        "--compile-command",
        f"sh {tmp_path}/compile {{ir}} {{compiled}}",
        "--run-command",
        "true {outputs}",
    ]
    options = ["--backend", "command", *commands, "--budget", 5]
    found = tank.json("triage", "chain", *options, status=1)
    assert (found["complete"], found["culprit"]) == (False, None)
    assert "budget ran out" in found["summary"]
