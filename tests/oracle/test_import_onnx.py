"""The files that come with an ONNX model. test_onnx.py has what the model itself may hold."""

import gzip
import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support.foreign import save_arrays
from support.onnx_files import HEADER, save_external, write_folder

DIFFERENCE = onnx.parser.parse_model(f"""{HEADER}
    g (float[n, 3] a, float[n, 3] b) => (float[n, 3] gap, float[n, 3] product) {{
        gap = Sub(a, b)
        product = Mul(a, b)
    }}""")
RESHAPE = onnx.parser.parse_model(f"""{HEADER}
    g (float[6] x, int64[2] shape) => (float[?, ?] y) {{ y = Reshape(x, shape) }}""")
SIX = np.arange(6, dtype=np.float32)


def data_set(rows):
    a, b = np.random.default_rng(rows).standard_normal((2, rows, 3), np.float32)
    return [a, b], [a - b, a * b]


def save(folder, model=DIFFERENCE, name="model.onnx"):
    (folder / name).write_bytes(model.SerializeToString())
    return "import", folder / name, "--name", "m"


def save_protos(folder, kind, named):
    for name, array in named.items():
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"{name}.pb")
    return [f"--{kind}={folder / name}.pb" for name in named]


def statuses(tank, name="m"):
    return {r["case"]: r["status"] for r in tank.json("run", name, status=None)["results"]}


def refusal(tank, *words):
    message = tank(*words, status=2).stderr
    assert tank.json("ls")["artifacts"] == []
    return message


def test_npy_and_tensor_protos_give_one_artifact_whatever_the_models_file_is_called(tank, tmp_path):
    (a, b), (gap, product) = inputs, goldens = data_set(2)
    arrays = *save_arrays(tmp_path, "input", inputs), *save_arrays(tmp_path, "golden", goldens)
    report = tank.json(*save(tmp_path), *arrays)
    assert (report["format"], report["warnings"]) == ("onnx", [])
    assert statuses(tank) == {"sample": "pass"}

    # Their names decide their places.
    protos = save_protos(tmp_path, "input", {"b": b, "a": a})
    protos += save_protos(tmp_path, "golden", {"product": product, "gap": gap})
    assert tank.json(*save(tmp_path, name="download"), *protos)["digest"] == report["digest"]


def test_without_goldens_the_reference_makes_them(tank, tmp_path):
    inputs, goldens = data_set(4)
    assert tank.json(*save(tmp_path), *save_arrays(tmp_path, "input", inputs))["warnings"] == []
    assert tank.json("show", "m")["provenance"]["goldens"] == "reference"
    tank("export", "m", tmp_path / "out")
    for k, golden in enumerate(goldens):
        np.testing.assert_array_equal(
            np.load(tmp_path / f"out/cases/sample/golden_{k}.npy"), golden
        )


def test_without_inputs_they_are_seeded(tank, tmp_path):
    [warning] = tank.json(*save(tmp_path))["warnings"]
    assert "seeded" in warning and statuses(tank) == {"sample": "pass"}


def test_a_wrong_golden_is_a_warning_and_then_a_mismatch(tank, tmp_path):
    inputs, goldens = data_set(2)
    folder = write_folder(tmp_path / "m", DIFFERENCE, [(inputs, goldens[::-1])])
    assert "disagrees with golden 0" in tank.json("import", folder)["warnings"][0]
    assert statuses(tank) == {"test_data_set_0": "mismatch"}


def test_a_folder_has_a_case_for_each_set_in_their_order(tank, tmp_path):
    folder = write_folder(tmp_path / "pairs", DIFFERENCE, [data_set(1 + k % 2) for k in range(11)])
    (folder / "model.onnx").rename(folder / "Pairs-12.ONNX")
    assert tank.json("import", ".", cwd=folder)["name"] == "pairs"
    assert [*statuses(tank, "pairs").items()] == [(f"test_data_set_{k}", "pass") for k in range(11)]


def test_a_fixed_input_stays_an_input_and_takes_no_other_value(tank, tmp_path):
    def inputs(*shape):
        return save_arrays(tmp_path, "input", [SIX, np.int64(shape)])

    assert "decides its shape" in refusal(tank, *save(tmp_path, RESHAPE))
    sets = [([SIX, np.int64(shape)], [SIX.reshape(shape)]) for shape in ((2, 3), (3, 2))]
    message = refusal(tank, "import", write_folder(tmp_path / "two", RESHAPE, sets))
    assert "case test_data_set_1: shape[0] is 3, but was fixed at 2" in message

    [warning] = tank.json(*save(tmp_path, RESHAPE), *inputs(2, -1))["warnings"]
    assert "shape is fixed at [2, -1]" in warning
    tank("run", "m", *inputs(2, -1), "--output-dir", tmp_path / "out")
    assert np.load(tmp_path / "out/output_0.npy").tolist() == [[0, 1, 2], [3, 4, 5]]
    assert "was fixed at 2" in tank("run", "m", *inputs(3, -1), status=2).stderr


def test_an_output_is_carried_by_its_name(tank, tmp_path):
    model = onnx.parser.parse_model(f"""{HEADER}
        g (float[6] x, float[6] h) => (float[6] y, float[6] h_next) {{
            y = Mul(x, h)
            h_next = Add(x, h)
        }}""")
    steps = [([SIX, SIX + 1], [SIX * (SIX + 1)]), ([-SIX], [-SIX * (2 * SIX + 1)])]
    for k, (inputs, goldens) in enumerate(steps):
        (step := tmp_path / f"cases/two/step_{k}").mkdir(parents=True)
        save_arrays(step, "input", inputs)
        save_arrays(step, "golden", goldens)
    words = *save(tmp_path, model), "--cases", tmp_path / "cases", "--carry", "h_next=h"
    assert tank.json(*words)["warnings"] == [] and statuses(tank) == {"two": "pass"}


LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n"
DAMAGE = {
    "model.onnx is a Git LFS pointer": ("model.onnx", LFS),
    "input_1.pb is a Git LFS pointer": ("test_data_set_0/input_1.pb", LFS),
    "model.onnx is a web page": ("model.onnx", b"\n\n<!DOCTYPE html>\n<html>"),
    "compressed with gzip": ("model.onnx", gzip.compress(DIFFERENCE.SerializeToString())),
    "output_0.pb": ("test_data_set_0/output_0.pb", b"\x08\x02\x08\x03\x10\x01J\x18cut"),
    "input_0.pb is missing": ("test_data_set_0/input_0.pb", None),
    "needs 2 goldens": ("test_data_set_0/output_1.pb", None),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_folder_is_refused(tank, tmp_path, message):
    folder = write_folder(tmp_path / "m", DIFFERENCE, [data_set(2)])
    name, contents = DAMAGE[message]
    (folder / name).write_bytes(contents) if contents else (folder / name).unlink()
    assert message in refusal(tank, "import", folder)


def test_what_is_not_one_model_is_refused(tank, tmp_path):
    save(tmp_path, name="a.onnx")
    words = save(tmp_path, name="b.onnx")
    assert "both a.onnx and b.onnx" in refusal(tank, "import", tmp_path)
    (tmp_path / "b.onnx").write_bytes(b"\x00\x01\x02")
    assert "does not start as an ONNX model" in refusal(tank, *words)


def test_a_job_sees_external_data_change(tank, tmp_path):
    save_external(tmp_path / "model.onnx", SIX)
    (tmp_path / "m.yaml").write_text("{family: import, source: model.onnx}")
    job = {"models": "m.yaml", "targets": {"name": "t", "device": "llvmpipe"}}
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    digests = set()
    for weight in SIX, -SIX:
        (tmp_path / "model.onnx_data").write_bytes(weight.tobytes())
        tank("nightly", tmp_path / "job.yaml")
        digests.add(tank.json("show", "m")["digest"])
    assert len(digests) == 2
