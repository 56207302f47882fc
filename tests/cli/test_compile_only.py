"""--compile-only and `compile_only`, on Mesa's GPU compilers, in triage and in the nightly job."""

import gzip
import json
import re
import xml.etree.ElementTree as ElementTree

import pytest

from support import FULL, ROOT, Tank, lavapipe, rounds, stateful, zoo
from support.compilers import COMPILERS, on_compiler
from support.dashboard import record, result, serve
from support.faults import WRONG_SQRT, damaged_opcode
from support.layers import Validation
from support.models import add_roots
from support.stage import DRIFT, outcomes

# Each driver's statistics that count spills. RADV's and NVK's last also hold arrays in memory.
SPILLS = {
    "radeon": ["Spilled SGPRs", "Spilled VGPRs", "Scratch size"],
    "nouveau": ["Spills to memory", "SLM size"],
    "freedreno": ["STP Count"],
    "asahi": ["Spills"],
}

EXP = """func.func @f(%x: tensor<{0}xf64>) -> tensor<{0}xf64> {{
  %y = math.exp %x : tensor<{0}xf64>
  return %y : tensor<{0}xf64>
}}"""

VECTORS_BY_BYTES = """func.func @f(%x: tensor<4x576xf32>, %bytes: tensor<576x576xi8>,
    %scales: tensor<576x18xf16>) -> tensor<4x576xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x576xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
      affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (j, k floordiv 32)>,
      affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %bytes, %scales : tensor<4x576xf32>, tensor<576x576xi8>, tensor<576x18xf16>)
      outs(%zero : tensor<4x576xf32>) {
  ^bb0(%a: f32, %byte: i8, %scale: f16, %sum: f32):
    %level = arith.sitofp %byte : i8 to f32
    %step = arith.extf %scale : f16 to f32
    %weight = arith.mulf %level, %step : f32
    %product = arith.mulf %a, %weight : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4x576xf32>
  return %y : tensor<4x576xf32>
}"""


def spills(name, results):
    return {
        (found["model"], found["case"], shader["name"], shader["form"], key, count)
        for found in results
        for shader in found["shaders"]
        for key in SPILLS[COMPILERS[name][0]]
        if (count := shader["statistics"][key])
    }


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    tank = Tank(tmp_path_factory.mktemp("tank"))
    tank("gen", *rounds(["bert-tiny", "dlrm-toy"], zoo.PINNED))
    return tank


@pytest.mark.parametrize("name", COMPILERS)
def test_real_compilers_take_the_zoo_without_a_spill(stocked, name):
    results = on_compiler(stocked, name).json("run", "*", "--compile-only", status=None)["results"]
    assert [(r["model"], r["message"]) for r in results if r["status"] != "compiled"] == []
    assert results and all(found["shaders"] for found in results)
    assert spills(name, results) == set()


def test_four_vectors_by_bytes_fit_apples_registers(tank, tmp_path):
    (tmp_path / "model.mlir").write_text(VECTORS_BY_BYTES)
    words = "run", tmp_path / "model.mlir", "--compile-only"
    [found] = on_compiler(tank, "apple").json(*words)["results"]
    assert set(found["forms"]) == {"matmul.vector"}
    assert spills("apple", [found]) == set()


# Between them, these cases of the default zoo have every form of kernel.
EXERCISERS = {
    "dlrm-hstu": "jagged",
    "dlrm-int8": "batch-200",
    "llama-tiny-bf16": "prompt-19",
    "llama-tiny-f16": "prompt-19",
    "minilm-l6": "tokens-128",
    "dlrm-toy": "single",
}
VARIETIES = {
    *(f"matrices of {dtype}" for dtype in ("f16", "bf16", "i8")),
    "packed dots",
    "vectors along the sum",
    "vectors across the sum",
}


def varieties(result, dump):
    """The forms of a case's shaders, and which of VARIETIES they have."""
    for shader in result["shaders"]:
        yield shader["form"]
        if "DotProductInput4x8BitPacked" in shader["features"]:
            yield "packed dots"
    for path in dump.glob("shader_*.comp"):
        for dtype in re.findall(r"define MatrixA .*/\* (\w+)", path.read_text()):
            yield f"matrices of {dtype}"
        schedule = path.with_suffix(".txt").read_text().splitlines()[1]
        if schedule.startswith("matmul.vector"):
            yield f"vectors {'across' if 'teams' in schedule else 'along'} the sum"


def test_the_default_zoo_has_every_form_on_a_gpu_with_every_feature(tank, tmp_path):
    assert set(EXERCISERS) <= set(zoo.DEFAULT)
    tank("gen", *EXERCISERS)
    found = set()
    for model, case in EXERCISERS.items():
        words = "run", model, "--case", case, "--compile-only", "--dump", tmp_path / model
        [result] = on_compiler(tank, "gfx1201").json(*words)["results"]
        assert spills("gfx1201", [result]) == set()
        found |= set(varieties(result, tmp_path / model))
    manual = (ROOT / "docs/vulkan.md").read_text()
    forms = set(re.findall(r"(?m)^\| `([\w.]+)` \| (?:`gpu`|Both) \|", manual))
    # That one stands in for rows.subgroup where the feature is missing.
    assert found == (forms - {"rows.workgroup"}) | VARIETIES


@pytest.mark.parametrize("name", COMPILERS if FULL else ["ampere"])
def test_a_dump_has_the_drivers_machine_code(stocked, tmp_path, name):
    words = "run", "dlrm-toy", "--case", "single", "--compile-only", "--dump", tmp_path
    [found] = on_compiler(stocked, name).json(*words)["results"]
    texts = [path.read_text() for path in tmp_path.glob("shader_*.driver.txt")]
    if name != "apple":  # Honeykrisp gives none.
        assert len(texts) == len(found["shaders"])
        assert all(re.search("^== .*assembly", text, re.I | re.M) for text in texts)
    stocked(*words, env=lavapipe("debian"))
    assert not list(tmp_path.glob("shader_*.driver.txt"))


def test_a_run_on_a_driver_that_runs_nothing_ends_and_fails(stocked):
    done = on_compiler(stocked, "navi31")("run", "dlrm-toy", "--case", "single", status=1)
    assert "timeout" not in done.stdout


def test_it_tells_what_a_run_would_but_has_no_verdict_and_no_memory(stocked, tmp_path):
    validation = Validation(tmp_path)
    words = "run", "dlrm-toy", "--case", "single"
    [ran] = stocked.json(*words, env=lavapipe("debian"))["results"]
    env = lavapipe("debian") | validation.env
    [compiled] = stocked.json(*words, "--compile-only", env=env)["results"]
    validation.check()
    assert (compiled["status"], compiled["samples_ms"], compiled["bounds"]) == ("compiled", [], [])
    assert compiled["median_ms"] is compiled["max_abs_error"] is compiled["device_bytes"] is None
    for key in "shaders", "dispatches", "device_features":
        assert compiled[key] == ran[key]
    assert {shader["form"] for shader in ran["shaders"]} == set(compiled["forms"])


def test_a_file_needs_no_inputs_unless_they_give_its_shapes(tank, tmp_path):
    (model := tmp_path / "model.mlir").write_text(EXP.format(8))
    [found] = tank.json("run", model, "--compile-only", env=lavapipe("debian"))["results"]
    [shader] = found["shaders"]
    assert {"Shader", "Float64"} <= set(shader["features"]) and shader["statistics"] == {}
    assert "Float64" in found["device_features"]
    [found] = on_compiler(tank, "apple").json("run", model, "--compile-only", status=1)["results"]
    assert found["status"] == "unsupported" and "Float64" not in found["device_features"]
    model.write_text(EXP.format("?"))
    assert "--input" in tank("run", model, "--compile-only", status=2).stderr


def test_a_demand_is_still_checked(tank, tmp_path):
    tank("gen", zoo.write_spec(tmp_path, family="embedding", rows=9, dim=4, demands={"matmul": 1}))
    results = tank.json("run", "mine", "--compile-only", status=1)["results"]
    assert {found["status"] for found in results} == {"compile-error"}


@pytest.mark.parametrize("option", ["--profile", "--trace=t", "--output-dir=o", "--check=kernels"])
def test_what_needs_a_run_is_refused(tank, option):
    assert "compile" in tank("run", "m", "--compile-only", option, status=2).stderr


# ---- Triage and bisection

# Its runner always fails, so nothing compiles well unless nothing is run.
OUTSIDE = [
    "--backend=command",
    "--compile-command=compiler {ir} {compiled}",
    "--run-command=false {outputs}",
    "--compile-only",
]


def write_compiler(folder, op, failure="echo 'error: cannot lower it'; exit 1", name="compiler"):
    """A folder with a compiler that fails on any module with `op`."""
    folder.mkdir()
    script = f"""#!/bin/sh
[ "$1" != --version ] || exit 0
if grep -q {op} "$1"; then {failure}; fi
[ "$2" != -o ] || shift
touch "$2"
"""
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)
    return folder


def test_triage_narrows_a_refusal_and_runs_nothing(tank, tmp_path):
    add_roots(tank, tmp_path)
    sound, faulty = (write_compiler(tmp_path / op, f"math.{op}") for op in ("tanh", "sqrt"))
    found = tank.json("triage", "roots", *OUTSIDE, "--tools", sound)
    assert (found["status"], found["verdict"]) == ("compiled", "healthy")

    how, bug = [*OUTSIDE, "--tools", faulty], tmp_path / "bug"
    found = tank.json("triage", "roots", *how, "--reproducer", bug, status=1)
    assert (found["status"], found["verdict"]) == ("compile-error", "kernel")
    assert found["culprit"]["name"] == "root"
    report = (bug / "README.md").read_text()
    assert "--compile-only" in report and "actual_" not in report
    tank("import", bug, "--name=regression")
    tank("run", "regression", *how, status=1)
    tank("run", "regression", *OUTSIDE, "--tools", sound)


def test_triage_finds_what_a_drivers_compiler_refuses_but_not_what_it_gets_wrong(tank, tmp_path):
    add_roots(tank, tmp_path)
    assert tank.json("triage", "roots", "--compile-only", env=WRONG_SQRT)["status"] == "compiled"
    refuses_sqrt = damaged_opcode(12, extended=31, effect="refuse")
    found = tank.json("triage", "roots", "--compile-only", env=refuses_sqrt, status=1)
    assert (found["status"], found["culprit"]["name"]) == ("compile-error", "root")


def test_triage_finds_the_step_that_does_not_compile(tank, tmp_path):
    stateful.add(tank, tmp_path / "tally")
    tools = write_compiler(tmp_path / "tools", "'insert_slice.*: tensor<1x4xf32> into'")
    found = tank.json("triage", "tally", *OUTSIDE, "--tools", tools, status=1)
    assert (found["step"], found["culprit"]["name"]) == (1, "append")


def test_a_reproducer_for_iree_has_no_command_that_runs(tank, tmp_path):
    add_roots(tank, tmp_path)
    tools = write_compiler(tmp_path / "tools", "math.sqrt", "kill -9 $PPID", "iree-compile")
    how = "--backend=iree-cpu", "--tools", tools, "--compile-only", "--no-cache"
    found = tank.json("triage", "roots", *how, "--reproducer", tmp_path / "bug", status=1)
    assert found["status"] == "crash"
    report = (tmp_path / "bug/README.md").read_text()
    assert "iree-compile model.mlir" in report and "iree-run-module" not in report


def test_bisection_finds_the_first_build_that_does_not_compile(tank, tmp_path):
    add_roots(tank, tmp_path)
    ops = "math.tanh", "math.tanh", "math.sqrt", "math.sqrt"
    builds = [str(write_compiler(tmp_path / str(i), op)) for i, op in enumerate(ops)]
    found = tank.json("bisect", "roots", *builds, *OUTSIDE, "--reproducer", tmp_path / "bug")
    assert [found["last_good"], found["first_bad"]] == builds[1:3]
    assert "The reproducer found it" in found["summary"] and "--compile-only" in found["command"]
    assert {step["status"] for step in found["steps"]} == {"compiled", "compile-error"}
    for build, status in (builds[1], 0), (builds[2], 1):
        tank("bisect", "roots", build, *OUTSIDE, "--step", status=status)
    refused = tank("bisect", "roots", *builds, *OUTSIDE, "--slower=2", status=2)
    assert "--compile-only does not go with --slower" in refused.stderr


# ---- The nightly job


def compiler(stage, name="cc", **settings):
    """A target whose compiler does as the models are directed."""
    words = stage.target()["run_command"][:3] + ["{ir}", "{compiled}"]
    keys = {"backend": "command", "device": name, "compile_command": words, "compile_only": True}
    return {"name": name, **keys, **settings}


def test_a_night_that_only_compiles_is_green_and_promotes_nothing(stage):
    reports = {"junit": "junit.xml", "markdown": "summary.md", "records": "records"}
    stage.configure(targets=[compiler(stage)], reports=reports)
    report = stage.night()
    assert set(outcomes(report).values()) == {("compiled", "compiled")}
    assert (report["verdict"], report["counts"]["pass"]) == ("compiled", 0)
    assert stage.published() == {}
    assert "--compile-only" in report["results"][0]["command"]
    assert "pass" not in (stage.folder / "summary.md").read_text()
    assert len(ElementTree.parse(stage.folder / "junit.xml").findall(".//skipped")) == 2
    stage.tank("report", "--check")

    # Releases that do not know the status refuse it as newer, and it waits for them to upgrade.
    def formats():
        paths = sorted((stage.folder / "records").iterdir(), key=lambda p: p.stat().st_mtime_ns)
        return [json.loads(gzip.decompress(path.read_bytes()))["format"] for path in paths]

    stage.configure(reports=reports)
    stage.night()
    assert formats() == [2, 1]


def test_only_the_models_that_another_target_ran_are_promoted(stage):
    stage.configure(targets=[compiler(stage), stage.target(models="m_a")])
    assert stage.night()["verdict"] == "passed"
    assert list(stage.published()) == ["m_a"]


def test_a_compiler_breaks_is_expected_to_and_is_mended(stage):
    known = stage.folder / "known.yaml"
    known.write_text("- {model: m_b, status: [crash, mismatch], reason: Only when it runs}\n")
    stage.configure(targets=[compiler(stage)], expectations="known.yaml", triage_budget=100)
    stage.night()
    stage.direct(m_a="exit 1")
    report = stage.night(status=1)
    assert [change["kind"] for change in report["changes"]] == ["broke"]
    assert report["results"][0]["triage"] is None
    stage.tank("expect", known)
    assert outcomes(stage.night())["m_a"] == ("known-failure", "compile-error")
    stage.direct(m_a="")
    report = stage.night(status=1)
    assert outcomes(report)["m_a"] == ("unexpected-pass", "compiled")
    assert [change["kind"] for change in report["changes"]] == ["fixed"]
    stage.tank("expect", known)
    assert "m_a" not in known.read_text() and "m_b" in known.read_text()
    stage.night()


def test_compiling_does_not_mend_a_wrong_result(stage):
    stage.direct(m_a=DRIFT)
    stage.night(status=1)
    stage.direct(m_a="")
    stage.configure(targets=[compiler(stage, "gpu")])
    for _ in range(2):
        assert stage.night()["changes"] == []
        assert len(stage.tank.json("report")["open_regressions"]) == 1
    stage.configure()
    stage.night()
    assert stage.tank.json("report")["open_regressions"] == []


def test_a_target_that_cannot_only_compile_is_refused(stage):
    kernels = {"name": "t", "device": "cpu", "compile_only": True, "check": "kernels"}
    for target, words in (stage.target(compile_only=True), "compile command"), (kernels, "checked"):
        stage.configure(targets=[target])
        assert words in stage.tank("nightly", stage.config, status=2).stderr


def test_a_record_cannot_call_compiling_a_pass(tank):
    with serve(tank, "token") as server:
        for keys in [
            {"status": "compiled", "outcome": "pass"},
            {"status": "crash", "outcome": "compiled"},
            {"check": "compilation"},
        ]:
            server.post("records", record(0, [result(**keys)], format=2), status=400)
