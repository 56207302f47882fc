"""Adds PyTorch and JAX models to a tank, and loads and runs them as numpy arrays.

Each function drives the `tank` command: the one that TANK_BINARY names, or else the one on PATH.
TANK_HOME chooses the store. Neither framework is imported until its function is called.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import torch

__all__ = ["Model", "TankError", "TankWarning", "add_jax", "add_torch", "load", "run"]


class TankError(RuntimeError):
    """The command failed. The message is the command's own."""


class TankWarning(UserWarning):
    """A model was stored, but something about it is doubtful."""


class Model(NamedTuple):
    """Linalg with its weights inside, and one case, in the order of the function's signature."""

    ir: str
    function: str
    inputs: list[NDArray[Any]]
    goldens: list[NDArray[Any]]


def add_torch(
    name: str,
    module: torch.nn.Module,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    atol: float | None = None,
    rtol: float | None = None,
) -> str:
    """Stores `module(*args, **kwargs)`, in eval mode, with PyTorch's outputs as its goldens.

    `dynamic_shapes` is torch.export's. Returns the artifact's digest.
    """
    import torch
    from torch.utils import _pytree as pytree

    def copies() -> Any:  # The module may write to its arguments.
        call = _as_tuple(args), dict(kwargs or {})
        return pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(), call)

    def as_array(tensor: torch.Tensor) -> NDArray[Any]:
        if tensor.dtype == torch.bfloat16:
            return as_array(tensor.view(torch.int16)).view("V2")
        return tensor.numpy(force=True)

    modes = {part: part.training for part in module.modules()}
    try:
        with torch.no_grad():
            program = torch.export.export(module.eval(), *copies(), dynamic_shapes=dynamic_shapes)
            positional, keywords = copies()
            outputs = pytree.tree_leaves(module(*positional, **keywords))
    finally:
        for part, is_training in modes.items():
            part.training = is_training

    with TemporaryDirectory() as folder:
        # With no decompositions this only removes writes through aliases.
        pure = program.run_decompositions({})
        pure.example_inputs = program.example_inputs
        torch.export.save(pure, Path(folder, "model.pt2"))
        goldens = [as_array(y) for y in outputs if isinstance(y, torch.Tensor)]
        return _add(name, Path(folder, "model.pt2"), [], goldens, {"atol": atol, "rtol": rtol})


def add_jax(
    name: str,
    fn: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> str:
    """Stores `fn(*args, **kwargs)`, with JAX's outputs on the CPU as its goldens.

    Arrays that `fn` closes over become weights. Returns the artifact's digest.
    """
    import jax

    call = jax.device_put((_as_tuple(args), dict(kwargs or {})), jax.devices("cpu")[0])
    lowered = jax.jit(fn, keep_unused=True).lower(*call[0], **call[1])
    outputs = lowered.compile()(*call[0], **call[1])
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.mlir")
        path.write_text(lowered.as_text(), encoding="utf-8")
        tolerance = {"atol": atol, "rtol": rtol}
        return _add(name, path, jax.tree.leaves(call), jax.tree.leaves(outputs), tolerance)


def load(name: str, case: str | None = None) -> Model:
    """A stored model with its first case; or with `case`, and that case's static shapes."""
    with TemporaryDirectory() as folder:
        _tank("export", "--format=inline", *_options({"case": case}), "--", name, folder)
        outline = json.loads(Path(folder, "artifact.json").read_bytes())
        first = outline["cases"][0]["name"]
        arrays = next(p for p in Path(folder, "cases").iterdir() if unquote(p.name) == first)
        ir = Path(folder, "model.mlir").read_text(encoding="utf-8")
        return Model(ir, outline["function"], _read(arrays, "input"), _read(arrays, "golden"))


def run(
    name: str, inputs: Sequence[ArrayLike], device: str | int | None = None
) -> list[NDArray[Any]]:
    """Runs a stored model on a Vulkan device. Inputs and outputs are in the function's order."""
    with TemporaryDirectory() as folder:
        options = _options({"device": device, "output-dir": folder})
        _tank("run", *options, *_write(Path(folder), "input", _as_tuple(inputs)), "--", name)
        return _read(Path(folder), "output")


def _as_tuple(values: Sequence[Any]) -> tuple[Any, ...]:
    # A lone array would otherwise be taken apart into its rows.
    if not isinstance(values, tuple | list):
        raise TypeError(f"expected a tuple or list, such as (x,), not {type(values).__name__}")
    return tuple(values)


def _options(values: Mapping[str, object]) -> list[str]:
    return [f"--{option}={value}" for option, value in values.items() if value is not None]


def _write(folder: Path, kind: str, arrays: Iterable[ArrayLike]) -> list[str]:
    options = []
    for k, array in enumerate(arrays):
        np.save(folder / f"{kind}_{k}.npy", array, allow_pickle=False)
        options.append(f"--{kind}={folder / f'{kind}_{k}.npy'}")
    return options


def _read(folder: Path, kind: str) -> list[NDArray[Any]]:
    count = len(list(folder.glob(f"{kind}_*.npy")))
    arrays = (np.load(folder / f"{kind}_{k}.npy") for k in range(count))
    return [_as_bfloat16(array) if array.dtype.kind == "V" else array for array in arrays]


def _as_bfloat16(array: NDArray[Any]) -> NDArray[Any]:
    import ml_dtypes

    return np.asarray(array.view(ml_dtypes.bfloat16))


def _add(
    name: str,
    path: Path,
    inputs: Iterable[ArrayLike],
    goldens: Iterable[ArrayLike],
    tolerance: Mapping[str, float | None],
) -> str:
    arrays = *_write(path.parent, "input", inputs), *_write(path.parent, "golden", goldens)
    options = _options({"name": name, **tolerance})
    report = _tank("import", str(path), *options, *arrays)
    for warning in report["warnings"]:
        warnings.warn(f"{name}: {warning}", TankWarning, stacklevel=3)
    return str(report["digest"])


def _tank(command: str, *words: str) -> Any:
    binary = os.environ.get("TANK_BINARY") or "tank"
    try:
        done = subprocess.run(
            [binary, command, "--json", *words],
            env={**os.environ, "TANK_PYTHON": sys.executable},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        advice = "put tank on PATH, or name it in TANK_BINARY"
        raise TankError(f"cannot run {binary}: {error.strerror}; {advice}") from None
    report = json.loads(done.stdout or "{}")
    if done.returncode:
        faults = [f"{r['model']}: {r['status']}: {r['message']}" for r in report.get("results", [])]
        raise TankError(report.get("error") or "\n".join(faults) or done.stderr.strip())
    return report
