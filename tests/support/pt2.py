"""Takes a module through torch.export and `tank import`, with PyTorch's outputs as goldens."""

import copy
import warnings

import torch
from torch.utils import _pytree as pytree

from support.foreign import save_arrays


class Function(torch.nn.Module):
    """A function as a module, with any modules that it uses."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function = function
        self.parts = torch.nn.ModuleList(parts)

    def forward(self, *args):
        return self.function(*args)


def arrays_of(tree):
    """The leaves, as tank takes them from numpy: bfloat16 as two raw bytes, and complex numbers as
    pairs."""
    leaves = [torch.as_tensor(leaf) for leaf in pytree.tree_leaves(tree) if leaf is not None]
    leaves = [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in leaves]
    return [
        leaf.view(torch.int16).numpy(force=True).view("V2")
        if leaf.dtype == torch.bfloat16
        else leaf.numpy(force=True)
        for leaf in leaves
    ]


def outputs_of(module, args, kwargs=None):
    """Leaves the arguments as they were, even if the module changes them."""
    with torch.no_grad():
        return arrays_of(module(*copy.deepcopy(args), **copy.deepcopy(kwargs or {})))


def export(module, args, kwargs=None, dynamic=None):
    return torch.export.export(module.eval(), args, kwargs, dynamic_shapes=dynamic)


def save(program, path, decompose=False):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.export.save(program.run_decompositions() if decompose else program, path)
    return path


def import_with_goldens(tank, archive, goldens, *options):
    """Imports the archive as "model". Returns the warnings that a golden disagrees with the
    reference, or that a size or the tolerance had to be fixed."""
    goldens = save_arrays(archive.parent, "golden", goldens)
    report = tank.json("import", archive, "--name", "model", *goldens, *options)
    return [line for line in report["warnings"] if "disagrees" in line or "is fixed" in line]


def assert_passes(tank, archive, goldens, *options):
    """Both tank's reference and the Vulkan device give the goldens."""
    assert not (faults := import_with_goldens(tank, archive, goldens, *options)), "\n".join(faults)
    assert tank.json("run", "model")["results"][0]["status"] == "pass"
