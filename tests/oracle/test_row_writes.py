"""Writing one row into a large tensor that is not used again costs only the row."""

import math
import re

import pytest
import torch

from support import pt2

SIDE = 1024


def assign(x, index, value):
    x[index] = value
    return x


# Of a tensor, a row, and a vector that holds one negative index.
WRITES = {
    "index_put": lambda x, row, i: assign(x, i, row),
    "index_put of a column": lambda x, row, i: assign(x, (slice(None), i), row[:, None]),
    "index_put of an element": lambda x, row, i: assign(x, (i, i + 1), row[0]),
    "index_copy": lambda x, row, i: x.index_copy(0, -i, row[None]),
    "index_copy of a column": lambda x, row, i: x.index_copy(1, -i, row[:, None]),
    "slice": lambda x, row, i: assign(x, slice(5, 6), row),
    "slice_scatter": lambda x, row, i: x.slice_scatter(row.expand(2, -1), 0, -9, -7),
    "select": lambda x, row, i: assign(x, -3, row),
    "select_scatter": lambda x, row, i: x.select_scatter(row, 1, -3),
    "select by the data": lambda x, row, i: assign(x, i.item(), row),
}


def export(tmp_path, write, dtype=torch.float32, index=-7, table=None):
    def compute(a, row, i):
        # The maximum reads all of x before the write, so x cannot be fused into the write.
        x = a * 3
        peak = x.amax(0)
        return write(x, row + peak, i)

    whole = torch.randint(-1, 2, (SIDE + 1, SIDE), generator=torch.Generator().manual_seed(0))
    module = pt2.Function(compute)
    args = (whole[1:].to(dtype), whole[0].to(dtype), torch.tensor([index]))
    program = pt2.export(module, args)
    if table is not None:
        program = program.run_decompositions(table)
    return pt2.save(program, tmp_path / "model.pt2"), module, args


def assert_writes_in_place(tank, tmp_path, archive, module, args):
    assert not pt2.import_with_goldens(tank, archive, pt2.outputs_of(module, args))
    assert tank.json("run", "model", "--dump", tmp_path / "dump")["results"][0]["status"] == "pass"
    [dump] = (tmp_path / "dump").rglob("*_reuse_memory.txt")
    program = dump.read_text()
    result = re.search(r"^return (@\d+)", program, re.M)[1]
    copy = re.search(rf"^{result} .* reuses (@\d+)", program, re.M)
    assert copy and re.search(rf"^{copy[1]} .* reuses ", program, re.M), program
    [shape] = re.findall(rf"\[([\d,]*)\] part of {result}$", program, re.M)
    assert math.prod(map(int, shape.split(","))) <= 4 * SIDE


@pytest.mark.parametrize("name", WRITES)
def test_only_the_row_is_written(tank, tmp_path, name):
    assert_writes_in_place(tank, tmp_path, *export(tmp_path, WRITES[name]))


@pytest.mark.parametrize("name", ["index_put", "index_copy"])
def test_half_precision_is_not_widened_first(tank, tmp_path, name):
    assert_writes_in_place(tank, tmp_path, *export(tmp_path, WRITES[name], torch.float16))


def test_select_scatter_takes_an_index_from_the_data(tank, tmp_path):
    exported = export(tmp_path, WRITES["select by the data"], table={})
    assert_writes_in_place(tank, tmp_path, *exported)


@pytest.mark.parametrize(
    ("name", "index"), [("index_put", SIDE), ("index_put", -SIDE - 1), ("index_copy", 1)]
)
def test_an_index_out_of_range_is_refused(tank, tmp_path, name, index):
    archive, _, _ = export(tmp_path, WRITES[name], index=index)
    assert "an index is" in tank("import", archive, "--name", "model", status=2).stderr
