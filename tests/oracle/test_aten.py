"""Each ATen op against PyTorch, on tank's reference and on the Vulkan device."""

import pytest

from support import pt2
from support.aten_cases import FAMILIES, cases, module_of

# What runs under `make test`. The drivers are slow to compile the long formulas of the rest.
QUICK = {
    "raw": FAMILIES.keys() - {"special", "statistics", "algebra"},
    "core": ["indexing", "norms", "products", "views"],
    "functional": [],
}
TABLES = {"core": None, "functional": {}}

# PyTorch cannot decompose the first, and its decompositions of the others differ from eager.
NOT_IN_CORE = {
    "corners": ("F.affine_grid(x, (2, 1, 2, 3, 1))", "F.interpolate(line[..., :2], 41,"),
    "exact": (
        "torch.linspace(0.9, 1.9, 3, dtype=torch.long)",
        "torch.linspace(-7.7, 9.2, 29, dtype=torch.long)",
        "torch.linspace(0, 2**40 + 1, 3, dtype=torch.long)",
        "torch.linspace(0.1, 77.7, 99, dtype=torch.half)",
    ),
}


@pytest.mark.parametrize(
    ("family", "form"),
    [
        pytest.param(family, form, marks=[] if family in QUICK[form] else pytest.mark.full)
        for family in FAMILIES
        for form in ("raw", *TABLES)
    ],
)
def test_ops_match_pytorch(tank, tmp_path, family, form):
    left_out = NOT_IN_CORE.get(family, ()) if form == "core" else ()
    module, args = module_of([case for case in cases(family) if not case.startswith(left_out)])
    program = pt2.export(module, args)
    if form in TABLES:
        program = program.run_decompositions(TABLES[form])
    archive = pt2.save(program, tmp_path / "model.pt2")
    tolerance = ["--atol", 0, "--rtol", 0] if family == "exact" else []
    pt2.assert_passes(tank, archive, pt2.outputs_of(module, args), *tolerance)
