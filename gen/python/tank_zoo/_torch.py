"""What the functions for PyTorch share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch.utils import _pytree as pytree


def arrays_of(tree: Any) -> list[NDArray[Any]]:
    """Copies of the tensors in it, since a module may return a buffer that it then changes."""
    return [_as_array(x).copy() for x in pytree.tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _as_array(tensor: torch.Tensor) -> NDArray[Any]:
    if tensor.dtype == torch.bfloat16:
        return _as_array(tensor.view(torch.int16)).view("V2")
    return tensor.numpy(force=True)


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Eval mode without gradients. Each part then gets its own mode back."""
    modes = {part: part.training for part in module.modules()}
    try:
        module.eval()
        with torch.no_grad():
            yield
    finally:
        for part, is_training in modes.items():
            part.training = is_training


@contextmanager
def restoring_buffers(module: torch.nn.Module, names: Iterable[str]) -> Iterator[None]:
    """Undoes what is written to those buffers, in place or by assignment."""
    saved = [(name, buffer := module.get_buffer(name), buffer.clone()) for name in names]
    try:
        yield
    finally:
        for name, buffer, contents in saved:
            owner, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(owner), attribute, buffer.copy_(contents))


def save(program: torch.export.ExportedProgram, path: Path) -> torch.export.ExportedProgram:
    """Saves the program without writes through aliases, and returns it so."""
    pure: torch.export.ExportedProgram = program.run_decompositions({})
    pure.example_inputs = program.example_inputs
    torch.export.save(pure, path)
    return pure
