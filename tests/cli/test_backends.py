"""The command back end, and the real IREE."""

import os
import subprocess

import ml_dtypes
import numpy as np
import pytest

from support import lavapipe, program
from support.foreign import Sample

COMPILER = '#!/bin/sh\necho "start compile $*" >>"$(dirname "$0")/log"\ncp "$1" "$2"\n'


def run(stage, template, *args, **options):
    return stage.tank.json(
        "run", "m_a", "--backend", "command", "--run-command", template, *args, **options
    )["results"][0]


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("true", "crash", "wrote no output_0.npy"),
        ('head -c 130 "$1" >"$2"', "crash", "output_0.npy"),
        ('cp "$1" "$2"; echo "Error: too late"; exit 3', "crash", "status 3: Error: too late"),
        ('cp "$0.npy" "$2"; echo 1 >"$3"', "mismatch", "is f32[1,2], but the golden is f32[2]"),
        ('cp "$1" "$2"; echo 1 fast >"$3"', "crash", '"fast'),
    ],
)
def test_no_missing_or_misshapen_output_passes(stage, script, status, message):
    runner = stage.script("runner", f"#!/bin/sh\n{script}\n")
    np.save(f"{runner}.npy", np.float32([[1, 2]]))
    result = run(stage, f"{runner} {{inputs}} {{outputs}} {{timings}}", status=1)
    assert result["status"] == status and message in result["message"]


TRACEBACK = """\
Traceback (most recent call last):
  File "cc.py", line 9, in <module>
    run(["cc", "--opt-levle=3"], check=True)  # Raises on error: unknown --opt-levle
subprocess.CalledProcessError: Command '['cc', '--opt-levle=3']' returned non-zero exit status 1.
"""


@pytest.mark.parametrize(
    ("before", "line", "after"),
    [
        ("", "cc: Unknown command line argument '--opt-levle=3'.", f"Did you mean?\n{TRACEBACK}"),
        ("error: bad usage\n", "flag 'opt-levle' not recognized", "Usage: cc [-o]\n  -o  A file"),
        ("usage: cc [-h]\n", "cc: error: unrecognized arguments: --opt-levle=3", ""),
        ("warning: unknown flag --opt-levle\n/tmp/a.mlir:3:4: ", "error: no such op", "\nnote: a"),
        (TRACEBACK.split("subprocess")[0].split("#")[0] + "\n", "KeyError: 'f16'", ""),
        ("a.c:7: ", "NOT_FOUND; no function `g`", "1 warning generated"),
        (
            "",
            "cc: a.cc:7: Assertion `n' failed.",
            "Stack dump:\n0.\tProgram arguments: cc\n #0 0x1",
        ),
        ("Starting\n", "out of registers", "Usage: cc [-o]\n  -o  A file"),
    ],
)
def test_the_message_quotes_the_line_that_matters(stage, before, line, after):
    (stage.folder / "said").write_text(f"{before}{line}\n{after}")
    runner = stage.script("runner", f'#!/bin/sh\ncat "{stage.folder}/said"; exit 1\n')
    result = run(stage, f"{runner} --opt-levle=3 {{outputs}}", status=1)
    assert result["message"] == f"runner: exited with status 1: {line}"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--flag=--iree-opt-levle=O3", "Unknown command line argument '--iree-opt-levle=O3'"),
        pytest.param("--run-flag=--modul=1", "flag 'modul' not recognized", marks=pytest.mark.full),
    ],
)
def test_a_mistyped_flag_of_irees_is_named(stage, option, message):
    program("iree-compile")
    [result] = stage.tank.json("run", "m_a", "--backend=iree-cpu", option, status=1)["results"]
    assert message in result["message"]


def test_words_reach_the_runner_as_they_are_and_its_timings_come_back(stage):
    script = '#!/bin/sh\ncp "$1" "$2"; seq "$3" >"$4"; shift 4; printf "<%s>" "$@"\n'
    stage.script("my runner", script)
    template = "'my runner' {inputs} {outputs} {repeat} {timings} -x={run_flags} {{a} '$HOME'"
    flags = ["--run-flag", "a b; {ir}", "--run-flag", "*"]
    result = run(stage, template, "--tools", stage.folder, "--repeat", 3, *flags)
    assert result["log"].endswith("<-x=a b; {ir}><-x=*><{a}><$HOME>")
    assert (result["status"], result["samples_ms"], result["median_ms"]) == ("pass", [1, 2, 3], 2)


def test_a_missing_tool_is_infra_and_a_failing_compiler_a_compile_error(stage):
    result = run(stage, "no-such-runner {outputs}", status=3)
    assert result["status"] == "infra" and "no-such-runner on PATH" in result["message"]
    for compiler in "false", "true":
        result = run(stage, "cp {inputs} {outputs}", "--compile-command", compiler, status=1)
        assert result["status"] == "compile-error"


def test_a_compilation_is_kept_until_the_ir_the_tool_or_a_flag_changes(stage):
    compiler, options = stage.script("compiler", COMPILER), stage.folder / "options"
    library, source = stage.folder / "library.so", stage.folder / "library.c"
    version = stage.script("version", f'#!/bin/sh\nLD_PRELOAD="{library}" /bin/echo 1.0\n')
    options.write_text("1")
    source.write_text("int answer;")
    subprocess.run(["cc", "-shared", "-o", library, source], check=True)

    def compiles(flag=f"--options={options}"):
        command = f"{compiler} {{ir}} {{compiled}} {{flags}}"
        tools = ["--compile-command", command, "--version-command", version, f"--flag={flag}"]
        assert run(stage, "cp {inputs} {outputs}", *tools)["build"] == "1.0"
        return len(stage.events())

    assert [compiles(), compiles(), compiles("-O3"), compiles()] == [1, 0, 1, 0]
    for rebuilt in compiler, library, options:
        os.utime(rebuilt, (1, 1))
        assert [compiles(), compiles()] == [1, 0]
    for kept in (stage.tank.home / "cache/compiled").glob("?" * 64):
        kept.write_text("damaged")
    assert compiles() == 1
    stage.add("m_a", values=(1, 2, 3))
    assert compiles() == 1


def test_a_compiler_gets_static_shapes_unless_asked_otherwise(tank, tmp_path):
    tank("gen", "embedding-bag-toy")
    command = ["--backend", "command", "--run-command", "grep -hs func.func {ir} {outputs}"]
    for flags, ids in ([], "tensor<4xi64>"), (["--shapes=dynamic"], "tensor<?xi64>"):
        both = tank.json("run", "embedding-bag-toy", "--dump", tmp_path, *command, *flags, status=1)
        assert both["results"][0]["case"] == "classic"
        assert ids in (tmp_path / "classic/model.mlir").read_text()


def test_a_dump_does_not_replace_the_file_that_is_run(tank, tmp_path):
    ir = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }"
    (tmp_path / "model.mlir").write_text(ir)
    np.save(tmp_path / "x.npy", np.ones(2, np.float32))
    words = "run", tmp_path / "model.mlir", "--input", tmp_path / "x.npy", "--dump", f"{tmp_path}/."
    done = tank(*words, "--backend", "command", "--run-command", "true {ir} {outputs}", status=None)
    assert (tmp_path / "model.mlir").read_text() == ir
    assert done.returncode == 2 and "would replace" in done.stderr


def test_iree_runs_a_night_on_both_back_ends(stage):
    program("iree-compile")
    vulkan = {"backend": "iree-vulkan", "device": "llvmpipe", "environment": lavapipe("debian")}
    cpu = {"backend": "iree-cpu", "device": "cpu", "shapes": "dynamic"}
    targets = [{"name": "vulkan", **vulkan}, {"name": "cpu", **cpu}]
    stage.configure(models="embedding-bag-toy", targets=targets, repeat=2, reports={"records": "r"})
    results = stage.night()["results"]
    assert [(r["status"], len(r["samples_ms"])) for r in results] == [("pass", 2)] * 6
    assert "Mesa" in results[0]["driver"] and results[0]["build"].startswith("IREE 3")
    # The dynamic module was compiled once.
    compiled = [(r["cached"], r["compile_ms"] is None) for r in results if r["target"] == "cpu"]
    assert compiled == [(False, False), (True, True), (True, True)]


def test_every_type_goes_through_iree_and_back(tank, tmp_path):
    program("iree-compile")
    values = {
        "?x3xbf16": np.arange(6).reshape(2, 3).astype(ml_dtypes.bfloat16),
        "2xi1": np.array([True, False]),
        "2xi8": np.int8([-1, 7]),
        "f64": np.float64(0.1),
        "0x2xf16": np.zeros((0, 2), np.float16),
    }
    names = ", ".join(f"%x{k}" for k in range(len(values)))
    arguments = ", ".join(f"%x{k}: tensor<{kind}>" for k, kind in enumerate(values))
    kinds = ", ".join(f"tensor<{kind}>" for kind in values)
    ir = tmp_path / "same.mlir"
    ir.write_text(f"func.func @same({arguments}) -> ({kinds}) {{ return {names} : {kinds} }}")
    for k, value in enumerate(values.values()):
        np.save(tmp_path / f"{k}.npy", value)
    inputs = [f"--input={tmp_path}/{k}.npy" for k in range(len(values))]
    tank("run", ir, "--backend", "iree-cpu", "--repeat", 0, "--output-dir", tmp_path, *inputs)
    for k, value in enumerate(values.values()):
        output = np.load(tmp_path / f"output_{k}.npy")
        assert (output.shape, output.tobytes()) == (value.shape, value.tobytes())


def test_iree_is_never_given_another_device(stage):
    program("iree-compile")
    for backend, device in ("iree-vulkan", "H100"), ("iree-vulkan", "7"), ("iree-cpu", "H100"):
        flags = ["--backend", backend, "--device", device]
        result = stage.tank.json("run", "m_a", *flags, status=3, env=lavapipe("debian"))
        assert f'"{device}"' in result["results"][0]["message"]


AMPERE = {"backend": "iree-vulkan", "device": "llvmpipe", "flags": "--iree-vulkan-target=ampere"}
IREE_CPU = {"backend": "iree-cpu", "device": "cpu"}


ROW_SUMS = """
func.func @forward(%x: tensor<4x128xf32>) -> tensor<4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %sums = linalg.reduce {arith.addf} ins(%x: tensor<4x128xf32>) outs(%zeros: tensor<4xf32>)
      dimensions = [1]
  return %sums : tensor<4xf32>
}
"""


def find_and_expect(stage, model, target):
    """Gives the one result of a night, once sure that it is red until its failure is known."""
    program("iree-compile")
    known = stage.folder / "known.yaml"
    known.write_text("- {case: '!(sample|tokens-128)', skip: true, reason: One case is enough.}\n")
    targets = [{"name": "iree", "environment": lavapipe("conda"), **target}]
    stage.configure(
        models=model, targets=targets, repeat=0, expectations="known.yaml", timeout=3000
    )
    (found,) = (r for r in stage.night(status=1)["results"] if r["outcome"] != "skipped")
    assert found["outcome"] == "failure"
    stage.tank("expect", known)
    assert stage.night()["counts"]["known-failure"] == 1
    return found


def test_iree_code_for_another_gpu_runs_without_complaint_and_is_caught(stage):
    rows = np.ones((4, 128), np.float32)
    sample = Sample(ROW_SUMS, [rows], [rows.sum(axis=1)])
    stage.tank("import", *sample.write(stage.folder), "--name", "sums")
    assert find_and_expect(stage, "sums", AMPERE)["status"] == "mismatch"


@pytest.mark.full
@pytest.mark.parametrize(
    ("target", "status", "message"),
    [
        (AMPERE, "mismatch", "but the golden is"),
        (
            {**IREE_CPU, "flags": "--iree-opt-level=O3 --iree-opt-data-tiling"},
            "compile-error",
            "stack",
        ),
    ],
)
def test_irees_real_failures_on_minilm(stage, target, status, message):
    found = find_and_expect(stage, "minilm-l12", target)
    assert found["status"] == status and message in found["message"]
