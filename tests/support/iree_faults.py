"""Real IREE behind a wrapper that gives it a fault, and a model to show one on."""

import math
import shlex

import numpy as np

from support import program
from support.foreign import Sample

TYPE = "tensor<48x96xf32>"
STEPS = {"sin": np.sin, "tanh": np.tanh, "cos": np.cos, "erf": np.vectorize(math.erf)}


def faulty_iree(folder, script):
    """Options for an IREE whose compiler first runs `script`, on a copy of the IR called $ir."""
    folder.mkdir()
    (folder / "iree-run-module").symlink_to(program("iree-run-module"))
    real = shlex.quote(program("iree-compile"))
    (folder / "iree-compile").write_text(
        f'#!/bin/sh\n[ -f "$1" ] || exec {real} "$@"\n'
        f'ir=$(mktemp --suffix .mlir); cat "$1" >"$ir"; shift\n{script}\nexec {real} "$ir" "$@"\n'
    )
    (folder / "iree-compile").chmod(0o755)
    return ["--backend", "iree-cpu", "--tools", folder]


def import_chain(tank, folder, steps):
    """A model that applies each of `steps` in turn."""
    y = x = np.random.default_rng(0).standard_normal((48, 96), np.float32)
    lines = [f"func.func @forward(%v0: {TYPE}) -> {TYPE} {{", f"%e = tensor.empty() : {TYPE}"]
    for i, step in enumerate(steps):
        lines.append(
            f"%v{i + 1} = linalg.map {{ math.{step} }} ins(%v{i} : {TYPE}) outs(%e : {TYPE})"
            f' loc("step{i}.{step}")'
        )
        y = STEPS[step](y.astype(np.float64))
    sample = Sample(
        "\n".join([*lines, f"return %v{len(steps)} : {TYPE}", "}"]), [x], [y.astype("f")]
    )
    tank("import", *sample.write(folder), "--name", "chain")
