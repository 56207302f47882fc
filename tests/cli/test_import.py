"""tank import of linalg and of exported folders, and what it says about IR that it cannot take."""

import json
import random
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from support import program, rounds
from support.foreign import Sample, affine, save_arrays


def statuses(tank, *words, **options):
    return [result["status"] for result in tank.json("run", *words, **options)["results"]]


def as_bytecode(text, tool="mlir-opt-22"):
    command = [program(tool), "--emit-bytecode"]
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


def refusal(tank, tmp_path, sample, *options):
    done = tank("import", *sample.write(tmp_path), "--name", "m", *options, status=2)
    assert tank.json("ls")["artifacts"] == []
    return done.stderr


FORMS = {
    "text": lambda ir: ir,
    "bytecode": as_bytecode,
    "notepad": lambda ir: "\ufeff" + ir.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_imported_and_runs_loose(tank, tmp_path, form):
    sample = affine()
    path, *arrays = replace(sample, ir=FORMS[form](sample.ir)).write(tmp_path)
    report = tank.json("import", path, *arrays, "--name", "m")
    assert (report["format"], report["warnings"]) == ("linalg", [])
    assert report["digest"] == tank.json("ls")["artifacts"][0]["digest"]
    assert statuses(tank, "m") == ["pass"]

    longer = affine(rows=5)
    tank("run", path, *save_arrays(tmp_path, "input", longer.inputs), "--output-dir", tmp_path)
    x, w = longer.inputs[0], np.frombuffer(bytes.fromhex(re.search('"0x(.*)"', sample.ir)[1]), "f4")
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), x @ w.reshape(3, 3), atol=1e-6)


def test_small_text_is_kept_as_it_came(tank, tmp_path):
    tank("import", *affine(size=100).write(tmp_path), "--name", "m")
    tank("export", "m", tmp_path / "out")
    assert (tmp_path / "out/model.mlir").read_text() == affine(size=100).ir


def test_large_constants_become_weights_wherever_the_file_lies(tank, tmp_path):
    reports = [
        tank.json("import", *affine(size=600).write(tmp_path / place), "--name", "m")
        for place in ("here", "there")
    ]
    assert reports[0]["digest"] == reports[1]["digest"]
    tank("export", "m", tmp_path / "out")
    assert (tmp_path / "out/model.mlir").stat().st_size < 2000
    assert [np.load(path).shape for path in (tmp_path / "out/weights").iterdir()] == [(600, 600)]
    assert statuses(tank, "m") == ["pass"]


def test_a_wrong_golden_fails_unless_the_tolerance_covers_it(tank, tmp_path):
    sample = affine()
    sample.goldens[0][1, 2] += 1e-3
    tank("import", *sample.write(tmp_path), "--name", "strict")
    tank("import", *sample.write(tmp_path), "--name", "loose", "--atol", "2e-3")
    assert statuses(tank, "strict", "loose", status=1) == ["mismatch", "pass"]


@pytest.mark.parametrize(
    ("goldens", "warning"), [([np.zeros((2, 3), np.float32)], "constant"), ([], "no goldens")]
)
def test_a_check_that_cannot_fail_is_stored_with_a_warning(tank, tmp_path, goldens, warning):
    done = tank("import", *replace(affine(), goldens=goldens).write(tmp_path), "--name", "m")
    assert "warning" in done.stderr and warning in done.stderr
    assert len(tank.json("ls")["artifacts"]) == 1


@pytest.mark.parametrize(
    ("value", "warns"), [(0.73, False), (7, False), (3e-6, False), (0, True), (1, True)]
)
def test_a_single_number_is_doubted_only_if_a_fault_would_give_it(tank, tmp_path, value, warns):
    ir, array = tmp_path / "m.mlir", tmp_path / "x.npy"
    ir.write_text("func.func @f(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }")
    np.save(array, np.float32(value))
    report = tank.json("import", ir, "--name", "m", "--input", array, "--golden", array)
    assert len(report["warnings"]) == warns


def test_one_of_several_functions_must_be_chosen(tank, tmp_path):
    sample = affine()
    sample.ir += sample.ir.replace("@forward", "@other").replace("0.0", "1.0")
    assert "(forward, other); choose with --function" in refusal(tank, tmp_path, sample)
    assert 'did you mean "other"' in refusal(tank, tmp_path, sample, "--function", "othre")
    for function in ("forward", "other"):
        tank("import", *sample.write(tmp_path), "--name", function, "--function", function)
    assert statuses(tank, "forward", "other", status=1) == ["pass", "mismatch"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": []}, "needs 1 input (f32[?,3]), but got 0"),
        ({"inputs": [np.zeros((2, 4), np.float32)]}, "f32[2,4]"),
        ({"inputs": [np.zeros((2, 3))]}, "f64[2,3]"),
        ({"goldens": affine().goldens * 2}, "needs 1 golden (f32[?,3]), but got 2"),
        ({"goldens": [np.zeros(6, np.float32)]}, "golden 0 is f32[6], but the function returns"),
    ],
)
def test_arrays_must_fit_the_function(tank, tmp_path, change, message):
    assert message in refusal(tank, tmp_path, replace(affine(), **change))


T = "tensor<2xf32>"
BLOB = '{-# dialect_resources: {builtin: {w: "0x040000000000803F"}} #-}'


def function(line, tail=""):
    return f"func.func @f(%x: {T}) -> {T} {{\n  %y = {line}\n  return %y : {T}\n}}\n{tail}"


BAD_IR = {
    "empty": ("", "is empty"),
    "prose": ("Not found\n", r"model.mlir:1:1: "),
    "syntax": (function(f"arith.addf %x, %z : {T}"), r"model.mlir:2:23: .*undeclared"),
    "invalid": (
        function(f'tensor.cast %x : {T} to tensor<3xf32> loc("head")').replace("n %y", "n %x"),
        r"model.mlir:2:8: .*cast incompatible",
    ),
    "crash": (
        function("linalg.generic {indexing_maps = [], iterator_types = [1, 2]}"),
        r"model.mlir:2:\d+: .*malformed",
    ),
    "deep": ("func.func @f() attributes {a = " + "[" * 200_000, r"model.mlir:1:\d+: "),
    "old op": (function(f"linalg.init_tensor [2] : {T}"), r":2:8: .*too old.*tensor.empty"),
    "old name": (function(f"arith.maxf %x, %x : {T}"), r"too old.*arith.maximumf"),
    "old generic": (function(f'"math.abs"(%x) : ({T}) -> {T}'), r"too old.*math.absf"),
    "old syntax": (
        function(f"tensor.expand_shape %x [[0, 1]] : {T} into tensor<1x2xf32>"),
        r"too old.*output_shape",
    ),
    "new op": (function(f"arith.sharpen %x : {T}"), r"too old or too new for tank's MLIR 22"),
    "torch op": (function("torch.aten.relu %x"), r"lacks the torch dialect: import .*\.pt2"),
    "torch type": ("func.func private @f(!torch.vtensor<[2],f32>)", r"lacks the torch dialect"),
    "tosa": (function(f'"tosa.abs"(%x) : ({T}) -> {T}'), r"lacks the tosa dialect: lower it"),
    "iree": (f"util.global private @w : {T}", r"lacks the util dialect: only IREE"),
    "unheard of": (function("acme.spin %x"), r"lacks the acme dialect: lower it to linalg"),
    "elided": (function(f"arith.constant dense_resource<__elided__> : {T}"), r":2:8: .*no data"),
    "short": (
        function(f"arith.constant dense_resource<w> : {T}", BLOB),
        r"dense_resource<w>.* needs 8 bytes, but its data has 4",
    ),
    "scalar": ("func.func @f(%x: f32) -> f32 { return %x : f32 }", r"argument 0 must be a tensor"),
    "no result": ("func.func @f() { return }", "returns nothing"),
}


@pytest.mark.parametrize("name", BAD_IR)
def test_bad_ir_is_explained(tank, tmp_path, name):
    ir, pattern = BAD_IR[name]
    assert re.search(pattern, refusal(tank, tmp_path, Sample(ir, [], [])), re.DOTALL)


def test_run_explains_bad_ir_too(tank, tmp_path):
    (path,) = Sample(function(f"stablehlo.abs %x : {T}"), [], []).write(tmp_path)
    assert "`tank import` converts StableHLO" in tank("run", path, status=2).stderr


def test_bytecode_from_a_newer_mlir_says_to_write_text(tank, tmp_path):
    sample = replace(affine(), ir=as_bytecode(affine().ir, "iree-opt"))
    assert re.search(r"MLIR2\d.*too new.*write text", refusal(tank, tmp_path, sample))


def test_damaged_bytecode_never_crashes_the_command(tank, tmp_path):
    sound, rng, refused = as_bytecode(affine().ir), random.Random(1), 0
    for _ in range(rounds(40, 500)):
        damaged = bytearray(sound)
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        words = replace(affine(), ir=bytes(damaged)).write(tmp_path)
        status = tank("import", *words, "--name", "m", status=None).returncode
        assert status in (0, 2)
        refused += status == 2
    assert refused


def test_an_exported_folder_comes_back_the_same(tank, tmp_path):
    digest = tank.json("import", *affine(size=600).write(tmp_path), "--name", "m")["digest"]
    tank("export", "m", tmp_path / "out")
    tank("rm", "m")
    assert tank.json("import", tmp_path / "out")["digest"] == digest

    tank("import", tmp_path / "out", "--name", "copy", "--atol", "1e-3")
    tank("export", "copy", tmp_path / "copy")
    assert "0.001" in json.dumps(json.loads((tmp_path / "copy/artifact.json").read_text())["cases"])

    (tmp_path / "out/model.mlir").write_text(affine().ir)
    assert "other arguments" in tank("import", tmp_path / "out", status=2).stderr
    assert "holds neither" in tank("import", tmp_path / "out/weights", status=2).stderr


def test_an_imported_model_is_pushed_and_fetched_like_any_other(tank, tmp_path):
    tank("import", *affine(size=600).write(tmp_path), "--name", "m")
    tank("push", tmp_path / "remote")
    tank("fetch", tmp_path / "remote", "--tank", tmp_path / "worker")
    assert statuses(tank, "m", "--tank", tmp_path / "worker") == ["pass"]


SPEC = """family: import
source: model.mlir
inputs: input_0.npy
goldens: [golden_0.npy]
labels: [ours]
"""


def test_a_spec_imports_its_source_as_it_now_is(tank, tmp_path):
    def generate(spec=SPEC, **options):
        (tmp_path / "m.yaml").write_text(spec)
        return tank("gen", tmp_path / "m.yaml", **options)

    sample = affine()
    sample.write(tmp_path)
    generate()
    assert statuses(tank, "m") == ["pass"]
    assert tank.json("ls")["artifacts"][0]["labels"] == ["ours"]

    replace(sample, ir=sample.ir.replace("0.0", "0.001")).write(tmp_path)
    generate()
    assert statuses(tank, "m", status=1) == ["mismatch"]
    generate(SPEC + "tolerance: {atol: 0.002}")
    assert statuses(tank, "m") == ["pass"]

    assert "m.yaml:2: " in generate(SPEC.replace("model", "gone"), status=2).stderr
    assert "has no goldens" in generate(SPEC.replace("goldens", "# goldens"), status=2).stderr


def test_a_nightly_job_runs_imports_and_follows_a_specs_source(tank, tmp_path):
    def night(**options):
        results = tank.json("nightly", tmp_path / "job.yaml", **options)["results"]
        return {result["model"]: result["status"] for result in results}

    sample = affine()
    tank("import", *sample.write(tmp_path), "--name", "fixed")
    (tmp_path / "m.yaml").write_text(SPEC)
    job = "{models: [fixed, m.yaml], triage_budget: 0, targets: [{name: cpu, device: llvmpipe}]}"
    (tmp_path / "job.yaml").write_text(job)
    assert night() == {"fixed": "pass", "m": "pass"}

    np.save(tmp_path / "golden_0.npy", -sample.goldens[0])
    assert night(status=1) == {"fixed": "pass", "m": "mismatch"}


@pytest.mark.parametrize(
    ("model", "case"),
    [("dlrm-toy", "ragged"), ("embedding-collection", "ragged"), ("bert-tiny", "padded")],
)
def test_a_case_is_exported_with_nothing_dynamic_and_still_passes(tank, tmp_path, model, case):
    tank("gen", model)
    tank("export", model, tmp_path / "out", "--case", case, "--format", "inline")
    assert "?" not in (tmp_path / "out/model.mlir").read_text()
    assert not (tmp_path / "out/weights").exists()
    tank("import", tmp_path / "out", "--name", "static")
    assert statuses(tank, "static") == ["pass"]
