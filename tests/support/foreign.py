"""Linalg from other producers, with the framework's own outputs: torch-mlir and JAX."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import program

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
    from stablehlo_to_linalg import convert

    sample.ir = convert(sample.ir.encode())
    return sample


def iree_cpu(path, function, inputs, output_count, folder):
    """The outputs of a self-contained module, by IREE's CPU back end."""
    compiled, outputs = folder / "m.vmfb", [folder / f"iree_{k}.npy" for k in range(output_count)]
    target = "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"
    flags = *target, "--iree-llvmcpu-target-cpu=host"
    subprocess.run([program("iree-compile"), *flags, path, "-o", compiled], check=True)
    arguments = [f"--input=@{x}" for x in inputs] + [f"--output=@{y}" for y in outputs]
    command = program("iree-run-module"), f"--module={compiled}", f"--function={function}"
    subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL)
    return [np.load(y) for y in outputs]


def affine(rows=2, size=3):
    """x @ w, in linalg with a dynamic batch. With a `size` of 600, the text is past a megabyte."""
    rng = np.random.default_rng(size)
    x, w = (rng.standard_normal((count, size), np.float32) / 8 for count in (rows, size))
    batch, square = f"tensor<?x{size}xf32>", f"tensor<{size}x{size}xf32>"
    ir = f"""func.func @forward(%x: {batch}) -> {batch} {{
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense<"0x{w.tobytes().hex()}"> : {square}
  %rows = tensor.dim %x, %c0 : {batch}
  %empty = tensor.empty(%rows) : {batch}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {batch}) -> {batch}
  %y = linalg.matmul ins(%x, %w : {batch}, {square}) outs(%zeros : {batch}) -> {batch}
  return %y : {batch}
}}
"""
    return Sample(ir, [x], [x @ w])
