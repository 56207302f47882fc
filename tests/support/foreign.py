"""Linalg from other producers, with the framework's own outputs: torch-mlir and JAX."""

import runpy
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import ROOT, program

TORCH_TO_LINALG = (
    "builtin.module(torchdynamo-export-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)


@dataclass
class Sample:
    """A module, the inputs of its function, and the outputs that it should give."""

    ir: str | bytes
    inputs: list
    goldens: list

    def write(self, folder):
        """Saves the files, and returns the arguments with which `tank import` takes them."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "model.mlir"
        path.write_bytes(self.ir.encode() if isinstance(self.ir, str) else self.ir)
        inputs = save_arrays(folder, "input", self.inputs)
        return [path, *inputs, *save_arrays(folder, "golden", self.goldens)]


def save_arrays(folder, kind, arrays):
    """Saves `<kind>_<k>.npy`, and returns a `--<kind>` option for each."""
    options = []
    for k, array in enumerate(arrays):
        np.save(folder / f"{kind}_{k}.npy", array)
        options += [f"--{kind}", folder / f"{kind}_{k}.npy"]
    return options


def torch_mlir(module, args, dynamic_shapes=None):
    """What the torch-mlir inside IREE makes of a PyTorch module."""
    import torch
    from iree.compiler.extras.fx_importer import FxImporter
    from iree.turbine.aot import current_aot_decompositions

    module.eval()
    for part in module.modules():  # The importer fails on buffers that are not persistent.
        part._non_persistent_buffers_set.clear()
    with torch.no_grad():
        outputs = torch.utils._pytree.tree_leaves(module(*args))
        exported = torch.export.export(module, tuple(args), dynamic_shapes=dynamic_shapes)
        importer = FxImporter()
        importer.import_frozen_program(exported.run_decompositions(current_aot_decompositions()))
    lowered = subprocess.run(
        [program("iree-opt"), f"--pass-pipeline={TORCH_TO_LINALG}"],
        input=importer.module_op.get_asm(),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return Sample(lowered.stdout, [x.numpy() for x in args], [y.numpy() for y in outputs])


def jax_stablehlo(function, args):
    """What JAX itself makes of a function."""
    import jax

    jitted = jax.jit(function, keep_unused=True)
    outputs = jax.tree.leaves(jitted(*args))
    inputs = [np.asarray(x) for x in jax.tree.leaves(args)]
    return Sample(jitted.lower(*args).as_text(), inputs, [np.asarray(y) for y in outputs])


def jax_linalg(function, args):
    """That, after the conversion which `tank import` has jaxlib do."""
    sample = jax_stablehlo(function, args)
    convert = runpy.run_path(ROOT / "gen/import/stablehlo_to_linalg.py")["convert"]
    sample.ir = convert(sample.ir.encode())
    return sample
