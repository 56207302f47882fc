"""IR that torch-mlir and JAX produce here and now, on Vulkan, against the frameworks' outputs."""

import re
import sys
from collections import Counter
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

from support import LAVAPIPES, lavapipe, program
from support.foreign import iree_cpu, jax_linalg, jax_stablehlo, torch_mlir
from support.upstream import check_upstream
from support.zoo import Exported


def torch_models():
    return import_module("support.foreign_torch")


def jax_models():
    return import_module("support.foreign_jax")


def check(tank, folder, sample, drivers=("debian",), env=None):
    """Imports and runs a sample, and counts its dispatches by kind."""
    tank("import", *sample.write(folder), "--name", "m", env=env)
    for driver in drivers:
        (result,) = tank.json("run", "m", env=lavapipe(driver))["results"]
        assert result["status"] == "pass"
    return Counter({kind: counts["dispatches"] for kind, counts in result["counters"].items()})


def full(name):
    return pytest.param(name, marks=pytest.mark.full)


# The least number of dispatches of each tuned kind.
TORCH_MODELS = {
    "bag": {"gather": 1},
    "bert": {"matmul": 13, "gather": 1, "reduce": 5},
    "gpt2": {"matmul": 13, "gather": 1, "reduce": 5},
    "resnet": {"matmul": 7},
    "dlrm": {"matmul": 4, "gather": 1},
}
JAX_MODELS = {
    "bert": {"matmul": 13, "gather": 1, "reduce": 5},
    "conv_net": {"matmul": 3},
    "scan": {"matmul": 6},
    "branches": {},
    "while_loop": {},
    "scatter": {},
    "narrow_integers": {},
}


@pytest.mark.parametrize("name", ["bag", "resnet", "dlrm", *map(full, ["bert", "gpt2"])])
def test_torch_mlir(tank, tmp_path, name):
    sample = torch_mlir(*getattr(torch_models(), name)())
    assert check(tank, tmp_path, sample, LAVAPIPES) >= Counter(TORCH_MODELS[name])


@pytest.mark.parametrize("name", JAX_MODELS)
def test_jax(tank, tmp_path, name):
    sample = jax_linalg(*getattr(jax_models(), name)())
    assert check(tank, tmp_path, sample, LAVAPIPES) >= Counter(JAX_MODELS[name])


QUICK_JAX_CASES = ["unsigned-dot", "unsigned-conv", "unsigned-scatter", "cast-saturating"]
QUICK_JAX_CASES += ["order-argsort", "order-top_k", "bits-clz", "empty-sum"]
QUICK_JAX_CASES += ["long-cumsum", "long-segment_sum"]


@pytest.mark.parametrize("is_quick", [True, full(False)], ids=["quick", "all"])
def test_jax_operations_keep_their_meaning(tank, tmp_path, is_quick):
    cases = import_module("support.jax_cases")
    for names in [QUICK_JAX_CASES] if is_quick else [[name] for name in cases.CASES]:
        tank("import", *jax_linalg(*cases.together(names)).write(tmp_path), "--name", "m")
        done = tank("run", "m", "--check", "kernels", env=lavapipe("conda"), status=None)
        assert done.returncode == 0, (names, done.stdout)


@pytest.mark.full
def test_iree_and_upstream_take_jaxs_long_sorts_scans_and_scatters(tank, tmp_path):
    cases = import_module("support.jax_cases")
    names = ["long-sort", "long-top_k", "long-cumsum", "long-segment_sum", "long-scatter"]
    sample = jax_linalg(*cases.together(names))
    sample.ir = sample.ir.replace("@main", "@forward")
    tank("import", *sample.write(tmp_path), "--name", "m")
    [result] = tank.json("run", "m", "--backend", "iree-cpu", "--repeat", 0)["results"]
    assert result["status"] == "pass"
    exported = Exported(tank, "m", tmp_path / "exported")
    exported.ir = re.sub(r"^module .*\n|^}.*\n", "", exported.ir, flags=re.M)
    check_upstream(exported)


def test_torch_mlirs_dynamic_bert_takes_other_shapes_and_exports_static_ones(tank, tmp_path):
    models = torch_models()
    sample = torch_mlir(*models.bert(), models.bert_dynamic_shapes())
    module, inputs = models.bert(batch=3, length=7)
    goldens = [y.detach().numpy() for y in module.eval()(*inputs)]
    sample = replace(sample, inputs=[x.numpy() for x in inputs], goldens=goldens)
    assert check(tank, tmp_path, sample) >= Counter(TORCH_MODELS["bert"])

    tank("export", "m", tmp_path / "static", "--case", "sample")
    assert "?" not in (tmp_path / "static/model.mlir").read_text()


def test_torch_mlirs_bag_is_linear(tank, tmp_path):
    """As written it visits 40 billion pairs of bag and id, which no time limit would cover."""
    sample = torch_mlir(*torch_models().bag(bags=100_000, ids=400_000, width=4))
    assert '"parallel", "reduction", "parallel"' in sample.ir
    assert set(check(tank, tmp_path, sample)) == {"gather"}


def only(tmp_path, *programs):
    """An environment with these converters alone."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in programs:
        (folder / name).symlink_to(program(name))
    return {"PATH": str(folder)}


def reprinted(sample, passes="", as_bytecode=False):
    from jax.interpreters import mlir
    from jaxlib.mlir import ir, passmanager
    from jaxlib.mlir.dialects import mhlo

    mhlo.register_mhlo_passes()
    with mlir.make_ir_context():
        module = ir.Module.parse(sample.ir)
        passmanager.PassManager.parse(f"builtin.module({passes})").run(module.operation)
        return replace(sample, ir=mlir.module_to_bytecode(module) if as_bytecode else str(module))


@pytest.mark.parametrize("as_bytecode", [False, True], ids=["text", "bytecode"])
@pytest.mark.parametrize("passes", ["", "stablehlo-legalize-to-hlo"], ids=["stablehlo", "mhlo"])
def test_jaxlib_converts_each_form(tank, tmp_path, passes, as_bytecode):
    sample = reprinted(jax_stablehlo(*jax_models().branches()), passes, as_bytecode)
    check(tank, tmp_path, sample, env={**only(tmp_path), "TANK_PYTHON": sys.executable})


def test_jaxlib_converts_what_jax_export_serialises(tank, tmp_path):
    import jax

    function, args = jax_models().scan()
    portable = jax.export.export(jax.jit(function))(*args).mlir_module_serialized
    check(tank, tmp_path, replace(jax_stablehlo(function, args), ir=portable))


@pytest.mark.parametrize("name", ["scan", full("conv_net")])
def test_iree_converts_without_jaxlib(tank, tmp_path, name):
    sample = jax_stablehlo(*getattr(jax_models(), name)())
    check(tank, tmp_path, sample, env=only(tmp_path, "iree-opt"))


def test_what_cannot_be_converted_is_explained(tank, tmp_path):
    import jax.numpy as jnp

    sample = jax_stablehlo(jnp.linalg.cholesky, (np.eye(3, dtype=np.float32),))
    words = "import", *sample.write(tmp_path), "--name", "m"
    assert "pip install jaxlib" in tank(*words, env=only(tmp_path), status=3).stderr
    assert "no linalg for stablehlo.custom_call" in tank(*words, status=2).stderr

    replace(sample, ir="func.func @main() {\n  %0 = stablehlo.abs %x\n}").write(tmp_path)
    assert "line 2:" in tank(*words, status=2).stderr


@pytest.mark.parametrize("case", [[], ["--case", "classic"]], ids=["dynamic", "static"])
def test_iree_compiles_an_inline_export_by_itself(tank, tmp_path, case):
    tank("gen", "embedding-bag-toy")
    tank("export", "embedding-bag-toy", tmp_path / "out", "--format", "inline", *case)
    ir, arrays = tmp_path / "out/model.mlir", tmp_path / "out/cases/classic"
    assert ("?" in ir.read_text()) == (not case)
    (got,) = iree_cpu(ir, "forward", sorted(arrays.glob("input_*")), 1, tmp_path)
    np.testing.assert_allclose(got, np.load(arrays / "golden_0.npy"), atol=1e-5, rtol=1e-5)
