"""What real GPUs and loaders ask, and lavapipe does not. tests/layer/modest.c plays the GPU."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import FULL, Tank, lavapipe, zoo
from support.faults import LAYER, WRONG_SQRT, build_standalone
from support.layers import Validation


@pytest.fixture
def validation(tmp_path):
    return Validation(tmp_path, "modest")


@pytest.fixture
def gpu(tank, validation):
    return Tank(tank.home, lavapipe("debian") | validation.env)


@pytest.mark.usefixtures("with_zoo")
def test_models_run_within_the_least_that_vulkan_promises(gpu, validation):
    if FULL:
        # The layer hides the driver's name, so tank would not know that Debian's cuts loops short.
        gpu.env |= lavapipe("conda")
    for artifact in gpu.json("ls")["artifacts"]:
        results = gpu.json("run", artifact["name"], "--profile", "--repeat", 1)["results"]
        assert {result["device"] for result in results} == {"Modest GPU"}
        validation.check()
    if FULL:
        zoo.store_random_models(gpu, range(9000, 9100))
        results = gpu.json("run", "fuzz-*", status=None)["results"]
        refused = [result for result in results if result["status"] != "pass"]
        assert len(refused) < len(results) / 2
        for result in refused:
            assert result["status"] == "unsupported" and re.search(
                r"shader[A-Z]", result["message"]
            )
        validation.check()


def test_a_clock_that_wraps_round_gives_times_that_make_sense(gpu):
    gpu("gen", "dlrm-toy")
    [result] = gpu.json("run", "dlrm-toy", "--case", "single", "--profile")["results"]
    assert (
        all(0 <= kernel["duration_ms"] < 1e6 for kernel in result["profile"]) and result["profile"]
    )


@pytest.mark.parametrize(
    ("env", "fragment"),
    [
        ({"MODEST_BUFFERS": "4"}, "needs more than the device's 4 storage buffers"),
        ({"MODEST_BUSY": "1"}, "the device is out of memory"),
        ({"MODEST_BUDGET": "1000"}, "the driver's budget leaves it 1.0 kB (1000 bytes)"),
    ],
)
def test_what_the_device_cannot_hold_is_unsupported(gpu, validation, env, fragment):
    gpu("gen", "bert-tiny")
    [result] = gpu.json("run", "bert-tiny", "--case", "one-token", env=env, status=1)["results"]
    assert result["status"] == "unsupported" and fragment in result["message"]
    validation.check()


def test_outputs_that_no_one_allocation_holds_are_unsupported(gpu, validation, tmp_path):
    kind = "tensor<140000000xf32>"
    (tmp_path / "model.mlir").write_text(f"""func.func @f() -> ({kind}, {kind}) {{
        %0 = arith.constant dense<1.0> : {kind}
        %1 = arith.constant dense<2.0> : {kind}
        return %0, %1 : {kind}, {kind} }}""")
    [result] = gpu.json("run", tmp_path / "model.mlir", status=1)["results"]
    assert result["status"] == "unsupported" and "allocates at most 1.1 GB" in result["message"]
    validation.check()


def test_long_work_is_submitted_in_parts_that_a_watchdog_spares(gpu, validation, tmp_path):
    """Each of three kernels might sum all of a long vector for each element, but sums two."""
    kind = "tensor<65536xf32>"
    kernels = [
        f"""%x{k + 1} = tensor.generate {{
            ^bb0(%i: index):
              %sum = scf.for %j = %c0 to %end step %c1 iter_args(%part = %zero) -> f32 {{
                %term = tensor.extract %x{k}[%j] : {kind}
                %own = tensor.extract %x{k}[%i] : {kind}
                %both = arith.addf %term, %own : f32
                %next = arith.addf %part, %both : f32
                scf.yield %next : f32
              }}
              tensor.yield %sum : f32
            }} : {kind}"""
        for k in range(3)
    ]
    (tmp_path / "model.mlir").write_text(f"""
        func.func @f(%x0: {kind}, %count: tensor<i32>) -> {kind} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant 0.0 : f32
          %n = tensor.extract %count[] : tensor<i32>
          %end = arith.index_cast %n : i32 to index
          {" ".join(kernels)}
          return %x3 : {kind}
        }}""")
    x = np.arange(65536, dtype=np.float32)
    np.save(tmp_path / "x", x)
    np.save(tmp_path / "count", np.int32(2))
    words = ["run", tmp_path / "model.mlir", "--output-dir", tmp_path, "--profile"]
    words += ["--input", tmp_path / "x.npy", "--input", tmp_path / "count.npy"]
    [result] = gpu.json(*words, env={"MODEST_WATCHDOG": "1"})["results"]
    validation.check()
    for _ in kernels:
        x = 2 * x + x[:2].sum()
    assert result["dispatches"] == 3 and (np.load(tmp_path / "output_0.npy") == x).all()

    [result] = gpu.json(*words, env={"MODEST_WATCHDOG": "0"}, status=1)["results"]
    assert result["status"] == "crash" and "the device was lost" in result["message"]


def test_a_long_dispatch_is_divided_among_submissions(gpu, validation, tmp_path):
    """It is long for a phone's GPU, and not for a card."""
    size, steps = 65536 + 100, 3000
    (tmp_path / "model.mlir").write_text(f"""
        func.func @f(%x: tensor<{size}xi32>) -> tensor<{size}xi32> {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %end = arith.constant {steps} : index
          %zero = arith.constant 0 : i32
          %y = tensor.generate {{
          ^bb0(%i: index):
            %own = tensor.extract %x[%i] : tensor<{size}xi32>
            %sum = scf.for %j = %c0 to %end step %c1 iter_args(%part = %zero) -> i32 {{
              %term = arith.index_cast %j : index to i32
              %mixed = arith.xori %part, %term : i32
              %scaled = arith.muli %mixed, %own : i32
              %next = arith.addi %scaled, %own : i32
              scf.yield %next : i32
            }}
            tensor.yield %sum : i32
          }} : tensor<{size}xi32>
          return %y : tensor<{size}xi32>
        }}""")
    x = np.arange(size, dtype=np.int32)
    np.save(tmp_path / "x", x)
    words = ["run", tmp_path / "model.mlir", "--input", tmp_path / "x.npy", "--dump", tmp_path]
    gpu(*words, "--compile-only")
    assert "submissions" not in (tmp_path / "plan.txt").read_text()

    words += ["--output-dir", tmp_path, "--profile", "--repeat", 0]
    [result] = gpu.json(*words, env={"MODEST_PHONE": "1", "MODEST_WATCHDOG": "1"})["results"]
    validation.check()
    assert "submissions" in (tmp_path / "plan.txt").read_text()
    assert result["dispatches"] == len(result["profile"]) == 1
    y = np.zeros_like(x)
    for step in range(steps):
        y = (y ^ step) * x + x
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), y)


def test_outputs_are_read_from_cached_memory_even_if_it_is_not_coherent(gpu, validation):
    gpu("gen", "dlrm-toy")
    words = ["run", "dlrm-toy", "--case", "single", "--check", "kernels"]
    for env in {}, {"MODEST_PHONE": "1"}:
        [result] = gpu.json(*words, env=env)["results"]
        validation.check()
        assert ("not coherent" in result["log"]) == bool(env)


def test_a_query_that_is_never_answered_costs_only_its_figure(tank):
    tank("gen", "embedding-bag-toy")
    env = lavapipe("debian") | LAYER | {"FAULT_QUERIES": "1"}
    result = tank.json("run", "embedding-bag-toy", "--profile", env=env)["results"][0]
    assert (result["status"], result["profile"]) == ("pass", [])
    assert {counter["invocations"] for counter in result["counters"].values()} == {None}


def test_the_drivers_disk_cache_is_off_unless_the_user_turns_it_on(tank, tmp_path):
    tank("gen", "embedding-bag-toy")
    tank.env |= lavapipe("debian") | {"MESA_SHADER_CACHE_DIR": str(cache := tmp_path / "cache")}
    del tank.env["MESA_SHADER_CACHE_DISABLE"]
    tank("run", "embedding-bag-toy")
    assert not cache.exists()
    tank("run", "embedding-bag-toy", env={"MESA_SHADER_CACHE_DISABLE": "false"})
    assert cache.exists()


@pytest.mark.full
def test_triage_and_its_reproducer_keep_to_the_same_limits(gpu, validation, tmp_path):
    gpu("gen", "bert-tiny")
    faulty = {**WRONG_SQRT, "VK_INSTANCE_LAYERS": "VK_LAYER_TANK_modest:VK_LAYER_TANK_faulty"}
    words = ["triage", "bert-tiny", "--case", "one-token", "--reproducer", tmp_path / "bug"]
    gpu(*words, env=faulty, status=1)
    program = build_standalone(tmp_path / "bug")
    assert subprocess.run([program, "Modest"], env=gpu.env | faulty).returncode == 1
    assert subprocess.run([program, "Modest"], env=gpu.env).returncode == 0
    validation.check()


# ---- Several drivers


def driver(path, **keys):
    """Writes a manifest for Debian's lavapipe, with these keys changed."""
    manifest = json.loads(Path(lavapipe("debian")["VK_DRIVER_FILES"]).read_text())
    path.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": manifest["ICD"] | keys}))
    return str(path)


def test_broken_drivers_do_not_hide_a_good_one_and_twins_go_by_index(tank, tmp_path):
    (tmp_path / "empty.so").touch()
    files = [str(tmp_path / "gone.json"), driver(tmp_path / "a.json"), driver(tmp_path / "b.json")]
    files.insert(0, driver(tmp_path / "broken.json", library_path=str(tmp_path / "empty.so")))
    env = {"VK_DRIVER_FILES": ":".join(files)}
    first, second = tank.json("devices", env=env)["devices"]
    assert first["name"] == second["name"] and (first["default"], second["index"]) == (True, 1)
    tank("gen", "embedding-bag-toy")
    tank("run", "embedding-bag-toy", "--device", 1, env=env)
    tank("run", "embedding-bag-toy", "--device", 2, env=env, status=3)


def test_a_damaged_manifest_is_skipped_or_named_as_the_cause(tank, tmp_path):
    (tmp_path / "cut.json").write_text('{"ICD": ')
    env = {"VK_DRIVER_FILES": f"{tmp_path}/cut.json:{driver(tmp_path / 'good.json')}"}
    done = tank("devices", env=env, status=None)  # Which it is depends on the loader's version.
    assert "llvmpipe" in done.stdout or "manifest is damaged" in done.stderr


def test_a_portability_driver_is_listed(tank, tmp_path):
    env = {"VK_DRIVER_FILES": driver(tmp_path / "layered.json", is_portability_driver=True)}
    assert len(tank.json("devices", env=env)["devices"]) == 1
