"""Each ATen op against PyTorch, on tank's reference and on the Vulkan device."""

import re

import pytest
import torch
from torch.utils import _pytree as pytree

from support import pt2
from support.aten_cases import FAMILIES, cases, make_inputs

NAMES = {"torch": torch, "F": torch.nn.functional, "aten": torch.ops.aten}


def module_of(expressions):
    """One module with an output for each result of each expression, and its arguments."""
    words = set(re.findall(r"\w+", " ".join(expressions)))
    inputs = {name: tensor for name, tensor in make_inputs().items() if name in words}

    def compute(*args):
        names = {**NAMES, **dict(zip(inputs, args, strict=True))}
        return {
            f"{expression} #{k}": result
            for expression in expressions
            for k, result in enumerate(pytree.tree_leaves(eval(expression, names)))
        }

    return pt2.Function(compute), tuple(inputs.values())


# Under `make test` every family runs raw, and these run decomposed too.
QUICK = {"core": ["indexing", "norms", "products", "views"], "functional": []}
TABLES = {"core": None, "functional": {}}


@pytest.mark.parametrize(
    ("family", "form"),
    [
        pytest.param(
            family, form, marks=[] if family in QUICK.get(form, FAMILIES) else pytest.mark.full
        )
        for family in FAMILIES
        for form in ("raw", *TABLES)
    ],
)
def test_ops_match_pytorch(tank, tmp_path, family, form):
    module, args = module_of(cases(family))
    program = pt2.export(module, args)
    if form in TABLES:
        program = program.run_decompositions(TABLES[form])
    archive = pt2.save(program, tmp_path / "model.pt2")
    pt2.assert_passes(tank, archive, pt2.outputs_of(module, args))
