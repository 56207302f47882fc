"""Calibrated bounds and several cases, as `tank import` and specs give them."""

import json

import numpy as np
import pytest

from support import program
from support.foreign import Sample, save_arrays

ROWS = "tensor<?x64xf32>"
SOFTMAX = f"""func.func @forward(%x: {ROWS}, %w: tensor<64x64xf32>) -> {ROWS} {{
  %y = linalg.matmul ins(%x, %w : {ROWS}, tensor<64x64xf32>) outs(%x : {ROWS}) -> {ROWS}
  %z = linalg.softmax dimension(1) ins(%y : {ROWS}) outs(%y : {ROWS}) -> {ROWS}
  return %z : {ROWS}
}}"""


def softmax(rows, scale=1):
    rng = np.random.default_rng(rows)
    x, w = (scale * rng.standard_normal((n, 64), np.float32) / 4 for n in (rows, 64))
    powers = np.exp((y := x + np.float64(x) @ w) - y.max(1, keepdims=True))
    return Sample(SOFTMAX, [x, w], [np.float32(powers / powers.sum(1, keepdims=True))])


def golden_of(tank, name, case=0):
    return tank.json("show", name)["cases"][case]["goldens"][0]


def test_the_bound_follows_the_model_and_is_shown(tank, tmp_path):
    """Large scores lose more than 1e-5 to rounding, and small ones much less."""
    for name, scale in ("calm", 1), ("harsh", 60):
        tank("import", *softmax(200, scale).write(tmp_path / name), "--name", name)
    calm, harsh = golden_of(tank, "calm"), golden_of(tank, "harsh")
    assert calm["atol"] < 1e-6 < 1e-4 < harsh["atol"]
    assert f"RMS {harsh['rms']:g}, sensitivity" in tank("show", "harsh").stdout

    for result in tank.json("run", "calm", "harsh")["results"]:
        [bound] = result["bounds"]
        stored = golden_of(tank, result["model"])
        assert all(bound[key] == stored[key] for key in ("atol", "rtol", "rms", "sensitivity"))
        assert bound["calibrated"] and 0.02 < bound["used"] == result["max_ratio"] < 0.7
    tank("run", "harsh", "--atol", 1e-5, "--rtol", 1e-5, status=1)
    assert "SENSITIVITY" in tank("run", "calm").stdout


def test_the_golden_has_no_part_in_the_bound_and_the_sensitivity_is_true(tank, tmp_path):
    sample = softmax(200)
    tank("import", *sample.write(tmp_path), "--name", "right")
    right, [golden] = golden_of(tank, "right"), sample.goldens
    size = np.sqrt(np.mean(golden**2))

    # A slight error in every element passes the elements' bound, and a gross one in one the RMS's.
    everywhere = golden + np.float32(right["sensitivity"] * size)
    once = golden.copy()
    once[7, 7] += 2 * (right["atol"] + right["rtol"] * once[7, 7])
    for wrong, said in (everywhere, "the RMS error is"), (once, "1 of 12800 elements beyond"):
        tank("import", *Sample(SOFTMAX, sample.inputs, [wrong]).write(tmp_path), "--name", "wrong")
        assert golden_of(tank, "wrong") == right
        assert said in tank.json("run", "wrong", status=1)["results"][0]["message"]


def test_a_users_numbers_win_and_keep_the_first_format(tank, tmp_path):
    files = softmax(8).write(tmp_path)
    tank("import", *files, "--name", "fixed", "--atol", 0.5)
    assert golden_of(tank, "fixed") == {"dtype": "f32", "shape": [8, 64], "atol": 0.5, "rtol": 1e-5}
    assert (tank.home / "format").read_text() == "tank store 1\n"
    done = tank("run", "fixed", "--json")
    assert "zeros in place of output_0 would pass" in done.stderr
    assert json.loads(done.stdout)["results"][0]["warning"] in done.stderr

    tank("import", *files, "--name", "measured")
    assert [tank.json("show", name)["format"] for name in ("fixed", "measured")] == [1, 2]
    assert (tank.home / "format").read_text() == "tank store 2\n"
    assert "warning" not in tank("run", "measured").stderr
    [bound] = tank.json("run", "measured", "--atol", 0.5)["results"][0]["bounds"]
    assert (bound["atol"], bound["calibrated"], bound["rms"]) == (0.5, False, None)
    assert "tolerance" in tank("diff", "fixed", "measured").stdout


def test_a_bound_travels_whole(tank, worker, tmp_path):
    digest = tank.json("import", *softmax(8).write(tmp_path), "--name", "m")["digest"]
    tank("push", tmp_path / "remote")
    worker("fetch", tmp_path / "remote")
    assert (worker.home / "format").read_text() == "tank store 2\n"
    worker("export", "m", tmp_path / "out")
    assert worker.json("import", tmp_path / "out")["digest"] == digest


def test_the_digest_depends_on_neither_threads_nor_processor(tank, tmp_path):
    """The tunables change which code libm picks, and the emulated processor has no AVX."""
    files = softmax(300).write(tmp_path)
    digests = {tank.json("import", *files, "--name", "m")["digest"]}
    plain = {"TANK_THREADS": "3", "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F"}
    digests.add(tank.json("import", *files, "--name", "m", env=plain)["digest"])
    tank.command = [program("qemu-x86_64"), "-cpu", "Nehalem", *tank.command]
    digests.add(tank.json("import", *files, "--name", "m")["digest"])
    assert len(digests) == 1


def test_ir_that_the_host_cannot_evaluate_gets_a_fixed_tolerance_and_a_warning(tank, tmp_path):
    t = "tensor<2xi32>"
    ir = f"func.func @f(%x: {t}) -> {t} {{ %y = arith.divsi %x, %x : {t}\nreturn %y : {t} }}"
    files = Sample(ir, [np.int32([0, 2])], [np.int32([5, 1])]).write(tmp_path)
    [warning] = tank.json("import", *files, "--name", "m")["warnings"]
    assert "not calibrated" in warning and "by zero" in warning


def test_a_spec_is_calibrated_unless_it_says_otherwise(tank, tmp_path):
    spec = {"family": "embedding-bag", "rows": 50, "dim": 8, "mode": "sum"}
    cases = [{"name": "usual"}, {"name": "own", "tolerance": {"rtol": 0.01}}]
    (tmp_path / "a.yaml").write_text(json.dumps(spec | {"cases": cases}))
    (tmp_path / "b.yaml").write_text(json.dumps(spec | {"cases": cases, "tolerance": "fixed"}))
    tank("gen", tmp_path / "a.yaml", tmp_path / "b.yaml")
    assert "rms" in golden_of(tank, "a") and "rms" not in golden_of(tank, "b")
    assert golden_of(tank, "a", 1) == golden_of(tank, "b", 1)
    assert golden_of(tank, "a", 1)["rtol"] == 0.01
    tank("run", "a", "b", "--check", "kernels")


def write_cases(folder, **samples):
    for name, sample in samples.items():
        (folder / name).mkdir(parents=True)
        save_arrays(folder / name, "input", sample.inputs)
        save_arrays(folder / name, "golden", sample.goldens)


def statuses(tank, name, **how):
    return {r["case"]: r["status"] for r in tank.json("run", name, **how)["results"]}


def test_an_import_has_a_case_for_each_folder(tank, tmp_path):
    wrong = softmax(5)
    wrong.goldens[0][4, 0] *= 1.01
    write_cases(tmp_path / "cases", one=softmax(1), wrong=wrong)
    files = softmax(8).write(tmp_path)
    tank("import", *files, "--name", "m", "--cases", tmp_path / "cases")
    assert statuses(tank, "m", status=1) == {"sample": "pass", "one": "pass", "wrong": "mismatch"}
    assert golden_of(tank, "m", 0)["rms"] != golden_of(tank, "m", 1)["rms"]


@pytest.mark.parametrize(
    ("path", "array", "said"),
    [
        ("a/input_3.npy", np.zeros(1), "input_2.npy is missing"),
        ("a/golden_0.npy", np.zeros((3, 9), "f"), "case a: golden 0 is f32[3,9]"),
        ("sample/input_0.npy", np.zeros(1), 'two cases called "sample"'),
        ("b/notes.npy", np.zeros(1), "neither input_0.npy nor golden_0.npy"),
    ],
)
def test_a_wrong_case_is_named_and_nothing_is_stored(tank, tmp_path, path, array, said):
    write_cases(cases := tmp_path / "cases", a=softmax(3))
    (cases / path).parent.mkdir(exist_ok=True)
    np.save(cases / path, array)
    files = softmax(8).write(tmp_path)
    assert said in tank("import", *files, "--name", "m", "--cases", cases, status=2).stderr
    assert not tank.json("ls")["artifacts"]


def test_an_import_spec_has_cases_wherever_their_files_lie(tank, tmp_path):
    digests = set()
    for folder in "here", "there":
        write_cases(tmp_path / folder, short=softmax(2), long=softmax(70))
        cases = [
            {
                "name": name,
                "inputs": [f"{folder}/{name}/input_{k}.npy" for k in (0, 1)],
                "goldens": [f"{folder}/{name}/golden_0.npy"],
            }
            for name in ("short", "long")
        ]
        cases[1]["tolerance"] = {"atol": 1e-4}
        (tmp_path / "model.mlir").write_text(SOFTMAX)
        spec = {"family": "import", "source": "model.mlir", "cases": cases}
        (tmp_path / "m.yaml").write_text(json.dumps(spec))
        tank("gen", tmp_path / "m.yaml")
        digests.add(tank.json("show", "m")["digest"])
    assert len(digests) == 1
    assert statuses(tank, "m") == {"short": "pass", "long": "pass"}
    assert "rms" in golden_of(tank, "m", 0) and golden_of(tank, "m", 1)["atol"] == 1e-4

    del cases[0]["goldens"]
    (tmp_path / "m.yaml").write_text(json.dumps(spec))
    assert "no goldens for one of its cases" in tank("gen", tmp_path / "m.yaml", status=2).stderr
