"""The tank_zoo module and the worked examples."""

import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tank_zoo
from support import BINARY, ROOT, program


@pytest.fixture(autouse=True)
def command(tank, monkeypatch):
    monkeypatch.setenv("TANK_HOME", str(tank.home))
    monkeypatch.setenv("TANK_BINARY", str(BINARY))


def assert_close(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, np.asarray(b), atol=1e-5, rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("script", "model"), [("embedding_bag_torch.py", "bag-torch"), ("minilm_jax.py", "minilm-jax")]
)
def test_example(tank, script, model):
    runpy.run_path(f"{ROOT}/examples/{script}", run_name="__main__")
    (result,) = tank.json("run", model)["results"]
    assert result["status"] == "pass" and result["max_abs_error"] <= 1e-5


def test_jax_pytrees_are_flattened_as_jax_does_and_unused_inputs_kept():
    def function(pair, unused, *, scale, bias):
        return {"z": pair["x"] * scale + bias, "a": (pair["w"] - 1, None)}

    x, w, unused = np.float32([1, 2]), np.int64([5, 9, 2]), np.float32([7])
    keywords = {"scale": 3.0, "bias": np.float32([10, 20])}
    tank_zoo.add_jax("m", function, ({"x": x, "w": w}, unused), keywords)

    ir, name, inputs, goldens = tank_zoo.load("m")
    assert f"@{name}(" in ir and "linalg." in ir
    assert_close(inputs, [np.int32(w), x, unused, keywords["bias"], np.float32(3)])
    assert_close(goldens, [np.int32([4, 8, 1]), np.float32([13, 26])])
    outputs = tank_zoo.run("m", [*inputs[:-1], np.float32(-1)], device="llvmpipe")
    assert_close(outputs, [goldens[0], np.float32([9, 18])])


def test_torch_keeps_its_own_order_and_the_module_is_left_as_it_was():
    import torch

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Dropout(0.5))

        def forward(self, pair, unused, *, scale, bias):
            y = self.layers(pair["x"])
            y[:, 0] = pair["w"]
            return {"z": y * scale + bias, "a": y}

    torch.manual_seed(0)
    model, batch = Model(), torch.export.Dim("batch")
    x, w, unused, scale, bias = (torch.randn(shape) for shape in ((4, 2), 4, 1, 3, 3))
    shapes = {
        "pair": {"x": [batch, None], "w": [batch]},
        "unused": None,
        "scale": None,
        "bias": None,
    }
    keywords = {"scale": scale, "bias": bias}
    tank_zoo.add_torch("m", model, ({"x": x, "w": w}, unused), keywords, dynamic_shapes=shapes)
    assert model.layers[1].training

    assert_close(tank_zoo.load("m").inputs, [x, w, unused, scale, bias])
    with torch.no_grad():
        expected = model.eval()({"x": x[:3], "w": w[:3]}, unused, **keywords)
    assert_close(tank_zoo.run("m", [x[:3], w[:3], unused, scale, bias]), expected.values())


def test_bfloat16_goes_both_ways():
    import torch

    x = np.array([1.5, -2, 3], bfloat16)
    tank_zoo.add_torch("torch", torch.nn.ReLU(), (torch.tensor([1.5, -2, 3]).bfloat16(),))
    tank_zoo.add_jax("jax", lambda v: v * (v > 0), (x,))
    for name in ("torch", "jax"):
        for y in (*tank_zoo.run(name, [x]), *tank_zoo.load(name).goldens):
            assert y.dtype == bfloat16 and y.tolist() == [1.5, 0, 3]


def test_warnings_and_errors_are_the_commands_own(monkeypatch):
    with pytest.warns(tank_zoo.TankWarning, match="constant"):
        tank_zoo.add_jax("zeros", lambda x: x * 0, (np.float32([1, 2]),))
    with pytest.raises(tank_zoo.TankError, match='did you mean "zeros"'):
        tank_zoo.load("zeors")
    with pytest.raises(tank_zoo.TankError, match=r"f32\[3\]"):
        tank_zoo.run("zeros", [np.float32([1, 2, 3])])
    with pytest.raises(tank_zoo.TankError, match="no-such-gpu"):
        tank_zoo.run("zeros", [np.float32([1, 2])], device="no-such-gpu")
    with pytest.raises(TypeError, match="tuple or list"):
        tank_zoo.run("zeros", np.float32([1, 2]))
    monkeypatch.setenv("TANK_BINARY", "missing-tank")
    with pytest.raises(tank_zoo.TankError, match="put tank on PATH"):
        tank_zoo.load("zeros")


def test_pip_installs_it_with_its_types(tmp_path):
    source, site = shutil.copytree(ROOT / "gen/python", tmp_path / "source"), tmp_path / "site"
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    subprocess.run([program("pip"), "install", "-q", *offline, "-t", site, source], check=True)
    assert (site / "tank_zoo/py.typed").exists()
    script = "import sys, tank_zoo; assert not {'torch', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=site, check=True)


def cases_of(tank, name):
    shapes = [case["inputs"][0]["shape"] for case in tank.json("show", name)["cases"]]
    results = tank.json("run", name, "--check", "kernels")["results"]
    return {r["case"]: shape for r, shape in zip(results, shapes, strict=True)}


def test_a_torch_module_is_checked_at_several_shapes(tank):
    import torch

    class Model(torch.nn.Linear):
        def forward(self, x, *, gain):
            return super().forward(x) * gain

    torch.manual_seed(0)
    model, sample = Model(4, 3), ((torch.randn(2, 4),), {"gain": torch.randn(3)})
    shapes = {"x": [torch.export.Dim("batch"), None], "gain": None}
    other = tank_zoo.Call((torch.randn(9, 4),), {"gain": torch.randn(3)})
    cases = {"one": (torch.randn(1, 4),), "nine": other, "gain": {"gain": torch.randn(3)}}
    tank_zoo.add_torch("m", model, *sample, dynamic_shapes=shapes, cases=cases)
    assert cases_of(tank, "m") == {"sample": [2, 4], "one": [1, 4], "nine": [9, 4], "gain": [2, 4]}

    with pytest.raises(tank_zoo.TankError, match="case case-1"):
        tank_zoo.add_torch("m", model, *sample, cases=[other])
    with pytest.raises(ValueError, match="export fixes"):
        tank_zoo.add_torch("m", model, sample[0], {"gain": 2.0}, cases=[{"gain": 3.0}])
    with pytest.raises(ValueError, match="cannot be called"):
        tank_zoo.add_torch("m", model, *sample, cases={"../up": other})


def test_a_jax_function_is_checked_at_several_shapes(tank):
    import jax

    rng = np.random.default_rng(0)
    w, bias = rng.standard_normal((4, 6), np.float32), rng.standard_normal(6, np.float32)

    table = jax.numpy.asarray(rng.standard_normal((40, 6), np.float32))

    def function(x, mask):
        positions = jax.numpy.arange(x.shape[1])
        y = jax.nn.gelu(x @ w + bias) + table[: x.shape[1]] + table[positions * mask]
        scores = jax.numpy.where(mask[:, None, :], y @ y.mT, -1e9)
        heads = jax.numpy.concatenate([y, y[:, 1::2]], 1).reshape(x.shape[0], -1, 2, 3)
        return (jax.nn.softmax(scores) @ y).mean(1), heads, y[:, 0]

    def arguments(batch, length):
        mask = np.arange(length) < rng.integers(1, length + 1, (batch, 1))
        return rng.standard_normal((batch, length, 4), np.float32), mask

    tank_zoo.add_jax("m", function, arguments(2, 5), cases=[arguments(1, 5), arguments(3, 17)])
    assert cases_of(tank, "m") == {"sample": [2, 5, 4], "case-1": [1, 5, 4], "case-2": [3, 17, 4]}


def test_progress_is_shown_as_it_comes_and_a_warning_only_once(monkeypatch, tmp_path, capsys):
    """The stand-in for tank goes on only when its first line has been shown."""
    shown, script = tmp_path / "shown", tmp_path / "tank.sh"
    script.write_text(f"""#!/bin/sh
        echo Calibrating >&2
        for k in $(seq 600); do [ -e {shown} ] || sleep 0.1; done
        [ -e {shown} ] && exec {BINARY} "$@"
    """)
    script.chmod(0o755)
    monkeypatch.setenv("TANK_BINARY", str(script))
    monkeypatch.setattr(sys.stderr, "flush", shown.touch)
    with pytest.warns(tank_zoo.TankWarning, match="constant"):
        tank_zoo.add_jax("zeros", lambda x: x * 0, (np.float32([1, 2]),))
    assert capsys.readouterr().err == "Calibrating\n"
