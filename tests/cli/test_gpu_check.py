"""scripts/gpu/gpu_check.py, from the bundle that `make gpu-bundle` writes, on lavapipe."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, lavapipe, lavapipe_library, private_mounts
from support.faults import WRONG_SQRT, size_of
from support.make import make


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    make("-o", "build/tank", "gpu-bundle", f"RELEASE_DIR={folder}")
    return folder / "tank-gpu"


def check(bundle, folder, *options, env, status=0, python=(sys.executable, "-S")):
    """Gives the report and what was printed. With -S, Python has no NumPy."""
    done = subprocess.run(
        [*python, "-B", bundle / "gpu_check.py", *map(str, options)],
        env=os.environ | env,
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads((folder / "gpu-check.json").read_text()), done.stdout


QUICK = "--quick", "--device", "llvmpipe"


def test_a_quick_run_tries_each_form_and_feature(bundle, tank, tmp_path):
    assert size_of(bundle) < 64 << 20
    report, printed = check(bundle, tmp_path, *QUICK, env=lavapipe("conda"))
    assert [path.name for path in tmp_path.iterdir()] == ["gpu-check.json"]
    assert report["complete"] and set(report["statuses"]) == {"pass", "ran"}
    tried = {flag for run in report["checks"] if run["kernel_check"] for flag in run["flags"]}
    flags = tank.json("devices")["flags"]
    switches = [flag.replace("=on", "=off") for flag in flags if flag.endswith("=on")]
    assert tried >= {*switches, "math=builtin", *(f for f in flags if f.startswith("form="))}
    assert (
        report["forms"]["matmul.cooperative"]["passed"] and report["forms"]["attention"]["passed"]
    )

    assert "CPU driver" in report["label"] and "CPU driver" in printed
    figures = report["benchmarks"]
    assert figures["minilm"]["ms"] > 0 and figures["minilm"]["goal_met"] is None
    assert figures["bags"]
    assert all(x["share_of_copy"] > 0 and x["goal_met"] is None for x in figures["bags"].values())


def test_without_a_driver_the_file_says_why(bundle, tmp_path):
    env = {"VK_DRIVER_FILES": str(tmp_path / "absent.json")}
    report, printed = check(bundle, tmp_path, "--device", "absent", env=env, status=3)
    assert not report["complete"] and report["error"] in printed


def test_a_long_number_is_part_of_a_name(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/gpu")
    choose_device = runpy.run_path(f"{ROOT}/scripts/gpu/gpu_check.py")["choose_device"]
    names = "Radeon 610M", "GeForce RTX 4090"
    devices = [{"index": i, "name": name, "driver": ""} for i, name in enumerate(names)]
    for wanted in "1", "4090", "rtx":
        assert choose_device({"devices": devices}, wanted) == devices[1]


def find_device(bundle, folder, env, **how):
    """The device is one that is not there, so that the script ends once it has looked."""
    report, _ = check(bundle, folder, "--device", "absent", env=env, status=3, **how)
    assert report["error"] == 'no device matches "absent"'
    return report


def test_nvidias_driver_is_found_without_its_manifest(bundle, tmp_path):
    """lavapipe stands in for it."""
    (tmp_path / "libEGL_nvidia.so.0").symlink_to(lavapipe_library())
    env = {"VK_DRIVER_FILES": str(tmp_path / "absent.json"), "LD_LIBRARY_PATH": str(tmp_path)}
    assert "had no manifest" in find_device(bundle, tmp_path, env)["advice"]


@pytest.mark.parametrize(
    "hidden, used",
    [("lib/libzip.so.*", "bundled"), ("runtime/libstdc++.so.*", "bundled, with the C library")],
)
def test_libraries_that_the_host_lacks_come_from_the_bundle(bundle, tmp_path, hidden, used):
    [library] = bundle.glob(hidden)
    [own] = {path.resolve() for path in Path("/usr/lib").glob(f"*/{library.name}")}
    hide = f'mount --bind /dev/null {own} && exec "$@"'
    python = [*private_mounts(), "sh", "-c", hide, "sh", sys.executable, "-S"]
    assert find_device(bundle, tmp_path, lavapipe("debian"), python=python)["libraries"] == used


@pytest.mark.full
def test_a_faulty_driver_fails_and_gets_no_figure(bundle, tmp_path):
    report, _ = check(bundle, tmp_path, *QUICK, env=lavapipe("debian") | WRONG_SQRT, status=1)
    assert report["benchmarks"]["minilm"]["ms"] is None and report["features"]["matrices"] is False


@pytest.mark.full
def test_pytorch_runs_beside_it(bundle, tmp_path):
    options = *QUICK, "--torch", "cpu"
    report, _ = check(bundle, tmp_path, *options, env=lavapipe("debian"), python=[sys.executable])
    assert report["pytorch"]["minilm"]["eager_ms"] > 0
    assert report["benchmarks"]["bags"]["uniform"]["pytorch_gb_per_s"] > 0
