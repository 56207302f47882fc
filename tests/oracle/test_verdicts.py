"""Verdicts on real models, with no tolerance given: no false failure, and no false pass."""

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16

from support import Tank, lavapipe, pt2, trained
from support.foreign import save_arrays
from support.layers import INEXACT
from support.slight_faults import FAULTS, plant_in_shader

TINY = {"tiny-f16": torch.float16, "tiny-bf16": torch.bfloat16}
HALF = ["smollm2-f16", "smollm2-bf16", "minilm-f16"]
ONCE = ["--repeat", 0]
CHECKED = [*ONCE, "--check", "kernels"]


def in_full(names):
    return [pytest.param(name, marks=pytest.mark.full) for name in names]


def add(tank, folder, module, args, goldens=None):
    """Imports the module as "model", and returns the warnings about its goldens."""
    archive = pt2.save(pt2.export(module, args), folder / "model.pt2")
    warnings = pt2.import_with_goldens(tank, archive, goldens or pt2.outputs_of(module, args))
    archive.unlink()
    return warnings


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """Gives a tank that holds the model of that name, as "model"."""
    tanks = {}

    def find(name):
        if name not in tanks:
            folder = tmp_path_factory.mktemp(name)
            made = trained.tiny_llama(TINY[name]) if name in TINY else trained.TRAINED[name]()
            tank = Tank(folder / "tank", lavapipe("conda"))
            assert not add(tank, folder, *made)
            tanks[name] = tank
        return tanks[name]

    return find


def run(tank, *options, model="model", **how):
    [result] = tank.json("run", model, *options, **how)["results"]
    return result


def assert_healthy(result):
    used = max(bound["used"] for bound in result["bounds"])
    print(f"used {used:.2f} of the bound;", result["kernel_check"])
    assert result["status"] == "pass" and result["warning"] is None
    assert all(bound["calibrated"] for bound in result["bounds"])


def assert_healthy_and_checked(result):
    assert_healthy(result)
    assert result["kernel_check"]["coverage"] > 0.999


@pytest.mark.full
@pytest.mark.parametrize("tiling", ["cpu", "gpu"])
@pytest.mark.parametrize("driver", ["debian", "conda"])
@pytest.mark.parametrize("name", trained.TRAINED)
def test_trained_models_pass_with_each_kernel_checked(imported, name, driver, tiling):
    options = [*CHECKED, "--flag", f"tiling={tiling}", "--timeout", 3600]
    assert_healthy_and_checked(run(imported(name), *options, env=lavapipe(driver)))


@pytest.mark.full
@pytest.mark.parametrize("name", trained.TRAINED)
def test_trained_models_pass_on_irees_cpu_back_end(imported, name):
    assert_healthy(run(imported(name), *ONCE, "--backend", "iree-cpu", "--timeout", 3600))


def test_a_driver_that_is_only_inexact_passes(imported):
    tank = imported("tiny-bf16")
    assert_healthy_and_checked(run(tank, *CHECKED, "--flag", "tiling=gpu", env=INEXACT))
    assert tank.json("triage", "model")["verdict"] == "healthy"


@pytest.mark.parametrize("name", ["tiny-bf16", *in_full(["tiny-f16", *HALF])])
def test_slight_faults_in_shaders_are_named(imported, tmp_path, name):
    tank = imported(name)
    assert_healthy_and_checked(run(tank, *CHECKED, "--dump", tmp_path))
    for fault in FAULTS.values():
        env, dispatch = plant_in_shader(tmp_path, fault)
        result = run(tank, *CHECKED, "--atol", 1e6, env=env, status=1)
        print(result["message"])
        assert result["status"] == "mismatch" and f"dispatch {dispatch})" in result["message"]
        assert result["kernel_check"]["culprit"] in result["message"]


def test_a_slight_fault_gets_a_reproducer_that_shows_it(imported, tmp_path):
    tank = imported("tiny-bf16")
    run(tank, *ONCE, "--dump", tmp_path / "dump")
    env, dispatch = plant_in_shader(tmp_path / "dump", FAULTS["norm over n - 1"])
    found = tank.json("triage", "model", "--reproducer", tmp_path / "bug", env=env, status=1)
    assert (found["status"], found["verdict"]) == ("pass", "kernel")
    assert found["culprit"]["dispatch"] == dispatch
    assert (tmp_path / "bug/reproduce.c").exists()


def outputs_in(folder):
    arrays = (np.load(path) for path in sorted(folder.glob("*_[0-9].npy")))
    return [(x.view(bfloat16) if x.dtype.kind == "V" else x).astype(np.float64) for x in arrays]


def rms(x):
    return np.sqrt(np.mean(x**2))


@pytest.mark.parametrize("name", ["tiny-bf16", *in_full(["tiny-f16", *HALF])])
def test_a_fault_in_the_ir_is_caught_or_lies_below_the_sensitivity(imported, tmp_path, name):
    """Prints the table of docs/verdicts.md."""
    tank = imported(name)
    bounds = run(tank, *ONCE, "--output-dir", tmp_path / "healthy")["bounds"]
    tank("export", "model", tmp_path / "model")
    ir, caught = (tmp_path / "model/model.mlir").read_text(), []
    for fault, how in FAULTS.items():
        assert (wrong := how.in_ir(ir)) != ir
        (tmp_path / "model/model.mlir").write_text(wrong)
        tank("import", tmp_path / "model", "--name", "wrong")
        options = [*ONCE, "--output-dir", tmp_path / "wrong"]
        status = run(tank, *options, model="wrong", status=None)["status"]
        pairs = zip(outputs_in(tmp_path / "wrong"), outputs_in(tmp_path / "healthy"), strict=True)
        for (got, healthy), bound in zip(pairs, bounds, strict=True):
            effect = rms(got - healthy) / rms(healthy)
            print(f"{name}, {fault}: {status}; {effect:.2%} against {bound['sensitivity']:.2%}")
            assert effect > 0
            assert status == "mismatch" or (status == "pass" and effect < bound["sensitivity"])
        caught.append(status == "mismatch")
    assert any(caught)


@pytest.mark.parametrize("name", ["tiny-f16", *in_full(["smollm2-f16", "t5"])])
def test_a_golden_from_another_model_fails_and_is_blamed(tank, tmp_path, name):
    """The other model has one layer's weights 5% larger."""
    module, args = trained.tiny_llama(TINY[name]) if name in TINY else trained.TRAINED[name]()
    weight = next(w for n, w in module.named_parameters() if "down_proj" in n or ".wo." in n).data
    saved = weight.clone()
    weight *= 1.05
    goldens = pt2.outputs_of(module, args)
    weight.copy_(saved)
    [warning] = add(tank, tmp_path, module, args, goldens)
    assert "reference disagrees" in warning
    found = tank.json("triage", "model", status=1)
    assert (found["status"], found["verdict"], found["bound"]) == ("mismatch", "golden", None)


@pytest.mark.parametrize("name", ["tiny-bf16", *in_full(["smollm2-bf16"])])
def test_a_healthy_run_past_a_users_tolerance_is_rounding(imported, name):
    tank = imported(name)
    found = tank.json("triage", "model", "--atol", 1e-3, "--rtol", 1e-3, status=1)
    assert (found["verdict"], found["culprit"]) == ("rounding", None)
    assert f"atol {found['bound']['atol']:g}" in found["summary"]
    run(tank, *ONCE, "--atol", found["bound"]["atol"], "--rtol", found["bound"]["rtol"])


def test_ties_that_pytorch_leaves_open_are_not_compared_and_the_rest_is(tank, tmp_path):
    x = torch.tensor([[3.0, 7, 7, 7, 1, 9], [6, 5, 4, 3, 2, 1]])
    module = pt2.Function(lambda x: (*torch.topk(x, 3), x.argmax(1)))
    values, _, largest = pt2.outputs_of(module, (x,))
    for indices, status in [([5, 3, 2], 0), ([5, 2, 1], 0), ([4, 1, 2], 1)]:
        add(tank, tmp_path, module, (x,), [values, np.int64([indices, [0, 1, 2]]), largest])
        bounds = run(tank, status=status)["bounds"]
        assert [bound["open_elements"] for bound in bounds] == [0, 2, 0]


@pytest.mark.parametrize("name", ["tiny-bf16", *in_full(["smollm2-bf16"])])
def test_near_ties_in_an_argmax_are_left_out_with_what_follows_them(tank, tmp_path, name):
    model, args = trained.tiny_llama(TINY[name]) if name in TINY else trained.TRAINED[name]()
    table = torch.nn.Embedding(50000, 3)

    def pick(ids):
        tokens = model(ids).argmax(-1)
        return tokens, table(tokens)

    assert not add(tank, tmp_path, pt2.Function(pick, model, table), args)
    tokens, rows = run(tank, *CHECKED)["bounds"]
    print(tokens, rows)
    assert 0 < tokens["open_elements"] < args[0].numel()
    assert rows["open_elements"] == 3 * tokens["open_elements"]
    assert rows["sensitivity"] < 1e-5


def test_an_overflow_of_f16_is_named_with_the_magnitudes_before_it(tank, tmp_path):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(*(torch.nn.Linear(32, 32, bias=False) for _ in range(4)))
    for layer, scale in zip(layers, [100, 100, 100, 1e-4], strict=True):
        layer.weight.data *= scale
    x = torch.randn(4, 32)
    goldens = [y.astype(np.float16) for y in pt2.outputs_of(layers, (x,))]
    second = layers[:2](x).abs().max().item()
    archive = pt2.save(pt2.export(layers.half(), (x.half(),)), tmp_path / "model.pt2")
    tank("import", archive, "--name", "model", *save_arrays(tmp_path, "golden", goldens))
    found = tank.json("triage", "model", status=1)
    first = found["first_non_finite"]
    assert (found["verdict"], found["culprit"], first["overflow"]) == ("rounding", None, True)
    assert first["name"].startswith("2.linear") and first["name"] in found["summary"]
    assert first["before"][0]["name"].startswith("1.linear")
    assert first["before"][0]["largest"] == pytest.approx(second, rel=0.01)
