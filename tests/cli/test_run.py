"""tank run, on the default back end."""

import json
import re

import numpy as np
import pytest

TOY = "embedding-bag-toy"
DOUBLE = """
func.func @double(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %y = arith.addf %x, %x : tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
"""


@pytest.fixture
def save(tmp_path):
    """Arrays, as --input options."""

    def save(*arrays):
        for k, array in enumerate(arrays):
            np.save(tmp_path / f"{k}.npy", array)
        return [f"--input={tmp_path}/{k}.npy" for k in range(len(arrays))]

    return save


@pytest.fixture
def toy(tank):
    tank("gen", TOY)
    return tank


def test_stored_cases_pass_with_their_counters(toy):
    results = toy.json("run", "embedding-*", "--repeat", 3)["results"]
    assert [(r["model"], r["status"]) for r in results] == [(TOY, "pass")] * 3
    first = results[0]
    assert first["max_abs_error"] < 1e-6 and first["compile_ms"] > 0 and first["peak_bytes"] > 0
    assert first["median_ms"] == sorted(first["samples_ms"])[1]
    assert first["dispatches"] == first["counters"]["gather"]["dispatches"] == 1
    assert first["counters"]["gather"]["invocations"] > 0
    assert re.search(r"ragged +pass", toy("run", TOY, "--case", "ragged").stdout)


def test_given_inputs_are_run_and_nothing_is_compared(toy, save, tmp_path):
    toy("export", TOY, tmp_path / "files")
    (table,) = map(np.load, (tmp_path / "files/weights").iterdir())
    inputs = save(np.int64([7, 7, 3]), np.int64([0, 2]))
    (result,) = toy.json("run", TOY, *inputs, "--output-dir", tmp_path / "out")["results"]
    assert (result["status"], result["max_abs_error"]) == ("ran", None)
    assert (np.load(tmp_path / "out/output_0.npy") == [2 * table[7], table[3]]).all()


def test_a_loose_file_runs(tank, save, tmp_path):
    (tmp_path / "double.mlir").write_text(DOUBLE)
    done = tank("run", tmp_path / "double.mlir", *save(np.float32([[1, 2], [3, 4]]).T))
    assert "output_0 f32[2,2]: 2 6 4 8" in done.stdout
    assert "takes 1: input_0 f32[?,2]" in tank("run", tmp_path / "double.mlir", status=2).stderr
    assert not tank.home.joinpath("blobs").exists()


def test_a_wrong_golden_is_a_mismatch_that_names_the_worst_element(tank, save, tmp_path):
    (tmp_path / "double.mlir").write_text(DOUBLE)
    golden = tmp_path / "golden.npy"
    np.save(golden, np.float32([[2, 4.001], [6.5, 8]]))
    inputs = save(np.float32([[1, 2], [3, 4]]))
    tank("import", tmp_path / "double.mlir", "--name", "m", *inputs, "--golden", golden)
    (result,) = tank.json("run", "m", status=1)["results"]
    assert (result["status"], result["max_abs_error"]) == ("mismatch", 0.5)
    assert result["worst"] == {"output": "output_0", "index": "[1][0]", "got": 6, "golden": 6.5}
    assert "output_0[1][0] is 6, but the golden is 6.5; 2 of 4" in tank("run", "m", status=1).stdout
    tank("run", "m", "--atol", 0.6)


@pytest.mark.parametrize("harm", ["flip", "cut", "remove"])
def test_no_damaged_blob_gives_a_pass(toy, harm):
    for blob in (toy.home / "blobs/sha256").iterdir():
        whole = blob.read_bytes()
        blob.unlink()
        if harm != "remove":
            blob.write_bytes(whole[:-1] + (bytes([whole[-1] ^ 1]) if harm == "flip" else b""))
        done = toy("run", TOY, "--json", status=1)
        assert blob.name in done.stderr
        assert [result["status"] for result in json.loads(done.stdout)["results"]] == ["infra"]
        blob.write_bytes(whole)


@pytest.mark.parametrize(
    ("ids", "offsets", "message"),
    [
        ([1, 10], [0], r"ids\[1\] is 10"),
        ([-1], [0], r"ids\[0\] is -1"),
        ([1, 2], [1], r"offsets\[0\] is 1"),
        ([1, 2], [0, 2, 1], r"offsets\[2\] is 1"),
        ([1, 2], [0, 3], r"offsets\[1\] is 3"),
        ([[1, 2]], [0], r"ids .*\[1,2\]"),
        ([1.0], [0], r"ids .*f64"),
    ],
)
def test_bad_input_is_refused_with_its_cause(toy, save, ids, offsets, message):
    done = toy("run", TOY, *save(np.array(ids), np.array(offsets)), status=2)
    assert re.search(message, done.stderr) and not done.stdout, done.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["embeding-bag-toy"], f'did you mean "{TOY}"'),
        ([TOY, "--case", "clasic"], "expected one of classic, empty-bags"),
        ([TOY, "--text", "Hello"], "tokenizer"),
        ([TOY, "--text", "Hello", "--case", "classic"], "only one of"),
        ([TOY, "--backend", "vulcan"], 'did you mean "vulkan"'),
        ([TOY, "--shapes=dynamic"], "outside back ends"),
        ([TOY, "--repeat", "-1"], "--repeat"),
        ([TOY, "m.mlir"], "a file runs alone"),
        (["missing.mlir"], "missing.mlir: No such file"),
    ],
)
def test_bad_usage_is_refused(toy, args, message):
    assert message in toy("run", *args, status=2).stderr


def test_a_device_that_is_not_there_leaves_no_stale_output(toy, tmp_path):
    toy("run", TOY, "--output-dir", tmp_path)
    results = toy.json("run", TOY, "--output-dir", tmp_path, "--device", "H100", status=3)
    assert {result["status"] for result in results["results"]} == {"infra"}
    assert not (tmp_path / "output_0.npy").exists()


def test_a_model_is_fetched_on_demand_and_again_if_damaged(toy, worker, tmp_path):
    toy("push", tmp_path / "remote", "--tag", "monday")
    worker("run", f"{TOY}:monday", "--remote", tmp_path / "remote")
    blob = next(b for b in worker.home.glob("blobs/sha256/*") if b"linalg.yield" in b.read_bytes())
    blob.chmod(0o644)
    blob.write_bytes(blob.read_bytes().swapcase())
    assert "again" in worker("run", f"{TOY}:monday", "--remote", tmp_path / "remote").stderr


def test_a_profile_names_the_models_ops_and_a_dump_has_the_shaders(tank, tmp_path):
    tank("gen", "bert-tiny")
    one = ["run", "bert-tiny", "--case", "padded", "--profile"]
    report = tank.json(*one, "--dump", tmp_path / "dump")
    (result,) = report["results"]
    names = [kernel["name"] for kernel in result["profile"]]
    assert len(names) == result["dispatches"] and any("layer.1" in name for name in names)
    with open(report["trace"]) as trace:
        spans = [event for event in json.load(trace) if event["ph"] == "X"]
    assert [span["name"] for span in spans] == names
    assert [span["dur"] for span in spans] == [k["duration_ms"] * 1e3 for k in result["profile"]]
    assert any("void main" in path.read_text("latin-1") for path in (tmp_path / "dump").iterdir())
    assert names[-1] in tank(*one).stdout
