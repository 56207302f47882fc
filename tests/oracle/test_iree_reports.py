"""What tank hands to IREE's developers: plain commands, a profile, and the build at fault."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support import program, stateful
from support.foreign import Sample
from support.iree_faults import faulty_iree, import_chain

SWAP_ERF = "sed -i 's/math.erf/math.tanh/' \"$ir\""


def follow_readme(bug, tools):
    """Runs the README's lines for IREE in its folder, with only those tools and no tank."""
    block = re.search(r"with IREE alone.*\n\n((    .*\n)+)", (bug / "README.md").read_text())[1]
    env = {"PATH": f"{tools}:{os.defpath}"}
    done = subprocess.run(
        ["sh", "-ec", textwrap.dedent(block)], cwd=bug, env=env, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def sound_tools():
    return os.path.dirname(program("iree-compile"))


@pytest.mark.full
def test_a_readme_shows_a_miscompilation_with_iree_alone(tank, tmp_path):
    import_chain(tank, tmp_path / "model", ["erf"])
    faulty = faulty_iree(tmp_path / "tools", SWAP_ERF)
    tank("triage", "chain", *faulty, "--reproducer", bug := tmp_path / "bug", status=1)
    assert "=@" not in (bug / "README.md").read_text()  # The text alone is enough.
    status, printed = follow_readme(bug, tmp_path / "tools")
    assert status == 1 and "does not match the expected" in printed
    assert follow_readme(bug, sound_tools())[0] == 0


@pytest.mark.full
@pytest.mark.parametrize("backend", ["iree-cpu", "iree-vulkan"])
@pytest.mark.parametrize("script", [SWAP_ERF, 'echo "error: no erf"; exit 1'])
def test_so_it_does_with_large_tensors_and_for_a_compile_error(tank, tmp_path, backend, script):
    kind = "tensor<200x200xf32>"
    x = np.random.default_rng(0).uniform(1, 2, (200, 200)).astype("f")
    ir = f"func.func @f(%x: {kind}) -> {kind} {{\n%y = math.erf %x : {kind}\nreturn %y : {kind}\n}}"
    tank("import", *Sample(ir, [x], []).write(tmp_path / "large"), "--name=large")
    faulty_iree(tools := tmp_path / "tools", f'if grep -q "erf.*200x200" "$ir"; then {script}; fi')
    target = ["--backend", backend, "--tools", tools]
    tank("triage", "large", *target, "--reproducer", bug := tmp_path / "bug", status=1)
    assert (bug / "cases/sample/pack-0.npz").exists()
    status, printed = follow_readme(bug, tools)
    assert status == 1 and re.search("does not match the expected|no erf", printed)
    assert follow_readme(bug, sound_tools())[0] == 0


@pytest.mark.full
@pytest.mark.parametrize(
    ("element", "dtype", "op", "wrong"),
    [
        ("i32", np.int32, "muli", "addi"),
        ("i8", np.int8, "muli", "addi"),
        ("i1", bool, "andi", "xori"),
        ("bf16", bfloat16, "mulf", "addf"),
    ],
)
def test_so_it_does_for_types_that_npy_spells_otherwise(tank, tmp_path, element, dtype, op, wrong):
    kind = f"tensor<300x{element}>"
    ir = f"""func.func @f(%x: {kind}, %y: {kind}) -> {kind} {{
      %z = arith.{op} %x, %y : {kind}
      return %z : {kind}
    }}"""
    inputs = list(np.random.default_rng(0).integers(0, 9, (2, 300)).astype(dtype))
    tank("import", *Sample(ir, inputs, []).write(tmp_path / "m"), "--name=m")
    script = f"sed -i '/arith.{op}.*<300x/s/{op}/{wrong}/' \"$ir\""
    faulty = faulty_iree(tools := tmp_path / "tools", script)
    tank("triage", "m", *faulty, "--reproducer", bug := tmp_path / "bug", status=1)
    status, printed = follow_readme(bug, tools)
    assert status == 1 and "does not match the expected" in printed
    status, printed = follow_readme(bug, sound_tools())
    assert status == 0, printed


@pytest.mark.parametrize(
    "backend", ["iree-cpu", pytest.param("iree-vulkan", marks=pytest.mark.full)]
)
def test_a_profile_names_irees_dispatches(tank, tmp_path, backend):
    kind = "tensor<32x32xf32>"
    product = f"linalg.matmul ins(%{{}}, %x : {kind}, {kind}) outs(%zero : {kind}) -> {kind}"
    ir = f"""func.func @forward(%x: {kind}) -> {kind} {{
      %zero = arith.constant dense<0.0> : {kind}
      %square = {product.format("x")}
      %cube = {product.format("square")}
      return %cube : {kind}
    }}"""
    x = np.random.default_rng(0).integers(-3, 4, (32, 32)).astype("f")
    tank("import", *Sample(ir, [x], [x @ x @ x]).write(tmp_path / "m"), "--name=cube")
    done = tank.json("run", "cube", "--backend", backend, "--profile", "--repeat=0")
    first, second = done["results"][0]["profile"]
    assert [first["name"][:18], second["name"][:18]] == ["forward_dispatch_0", "forward_dispatch_1"]
    assert first["kind"] == "matmul" and first["start_ms"] == 0
    assert 0 < first["duration_ms"] <= second["start_ms"]
    assert second["name"] in Path(done["trace"]).read_text()


@pytest.mark.full
def test_a_release_without_a_profiler_still_gives_its_verdict(tank, tmp_path):
    import_chain(tank, tmp_path / "model", ["sin"])
    options = [*faulty_iree(tmp_path / "tools", ""), "--profile", "--repeat=0"]
    [result] = tank.json("run", "chain", *options)["results"]
    assert result["profile"] == [] and "iree-profile" in result["log"]


@pytest.mark.full
def test_builds_are_bisected_on_the_reproducer_that_triage_makes(tank, tmp_path):
    import_chain(tank, tmp_path / "model", ["sin", "erf", "cos"])
    scripts = ["", "", "exit 1", "", SWAP_ERF, SWAP_ERF]
    builds = [faulty_iree(tmp_path / str(i), script)[-1] for i, script in enumerate(scripts)]
    options = ["--backend=iree-cpu", "--reproducer", tmp_path / "bug"]
    found = tank.json("bisect", "chain", *builds, *options)
    assert (found["last_good"], found["first_bad"]) == (str(builds[3]), str(builds[4]))
    assert "the model confirms it" in found["summary"]
    assert "math.sin" not in (tmp_path / "bug/model.mlir").read_text()


@pytest.mark.full
def test_a_miscompiled_operation_of_a_model_with_state_is_found(tank, tmp_path):
    stateful.add(tank, tmp_path / "tally")
    script = "grep -q 'tensor<1x3xi64>' \"$ir\" || sed -i 's/arith.addf/arith.subf/' \"$ir\""
    faulty = faulty_iree(tmp_path / "tools", script)
    found = tank.json("triage", "tally", *faulty, "--reproducer", bug := tmp_path / "bug", status=1)
    assert (found["step"], [op["name"] for op in found["culprit"]["ops"]]) == (1, ["score"])
    assert follow_readme(bug, tmp_path / "tools")[0] == 1
    assert follow_readme(bug, sound_tools())[0] == 0
