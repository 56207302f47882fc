"""Trained ONNX models agree with ONNX Runtime, and pass on the device with calibrated bounds."""

import shutil

import pytest

from support import lavapipe, manual, onnx_models
from support.foreign import save_arrays

pytestmark = pytest.mark.full


def assert_passes(tank, name, case_count):
    options = "--repeat", 0, "--timeout", 3600
    results = tank.json("run", name, *options, env=lavapipe("conda"))["results"]
    assert [result["status"] for result in results] == ["pass"] * case_count
    bounds = [bound for result in results for bound in result["bounds"]]
    print(f"used {max(bound['used'] for bound in bounds):.2f} of the bound")
    assert all(bound["calibrated"] for bound in bounds)


@pytest.mark.parametrize("name", onnx_models.MODELS)
def test_a_trained_model_agrees_with_onnx_runtime(tank, tmp_path, name):
    (folder := tmp_path / "files").mkdir()
    path, cases = onnx_models.MODELS[name](folder)
    for k, goldens in enumerate(onnx_models.outputs_of(path, cases)):
        (case := folder / f"cases/{k}").mkdir(parents=True)
        save_arrays(case, "input", cases[k])
        save_arrays(case, "golden", goldens)
    assert tank.json("import", path, "--name", name, "--cases", folder / "cases")["warnings"] == []
    shutil.rmtree(folder)
    assert_passes(tank, name, len(cases))


def test_the_manuals_spec_of_a_public_model_works(tank, tmp_path):
    [spec] = (step.text for step in manual.steps("import.md") if onnx_models.MINILM in step.text)
    (tmp_path / "public.yaml").write_text(spec)
    tank("gen", tmp_path / "public.yaml")
    assert_passes(tank, "public", 1)
