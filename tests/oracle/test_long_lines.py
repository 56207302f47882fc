"""Sorts, scans, searches and scatters on lines that are too long for the simple linalg forms."""

import math

import numpy as np
import pytest
import torch
from torch.export import Dim

from support import lavapipe, pt2
from support.foreign import save_arrays
from support.upstream import check_upstream
from support.zoo import Exported


def sample(length):
    """Floats with many ties and some NaN and infinities, plain floats, and indices into a line."""
    torch.manual_seed(length)
    odd = torch.tensor([math.nan, math.inf, -math.inf, -0.0, 0, 1, 2, 2.5])
    x = torch.randn(length, 3)
    ties = torch.where(torch.rand(length) < 0.5, odd[torch.randint(8, (length,))], x[:, 0])
    return ties, x, torch.randint(max(length, 1), (length,)) // 3


def basics(ties, x, ids):
    return (
        *ties.sort(stable=True),
        x.cumsum(0),
        x.index_add(0, ids, x * 2),
        torch.searchsorted(ids.sort()[0], ids + 1),
    )


def others(ties, x, ids):
    columns = torch.stack([ids, ids.flip(0), ids // 7], 1)
    return (
        *x.half().sort(dim=0, descending=True, stable=True),
        *(x.T * 9).to(torch.int8).sort(stable=True),
        (x > 0).argsort(dim=0, stable=True),
        *ties.sort(descending=True, stable=True),
        *x.topk(70, 0),
        *x.median(0),
        (ids % 50).mode()[0],
        *ties.cummax(0),
        *x.T.cummin(1),
        (x / 50 + 1).cumprod(0),
        ids.to(torch.int32).cumsum(0),
        x.logcumsumexp(0),
        x.scatter_add(0, columns, x),
        x.scatter_reduce(0, columns, -x, "amax", include_self=False),
        x.scatter_reduce(0, ids[:, None].expand(-1, 3), -x, "mean"),
        x.index_copy(0, x[:, 0].argsort(), x),
        x.index_put((ids, ids % 3), x[:, 0], accumulate=True),
        x.masked_scatter(x > 0, -x),
        torch.nonzero_static(x > 1, size=len(x)),
        torch.histc(x, 100, -3, 3),
        torch.isin(ties, ties[::2]),
        torch.isin(ids, ids[1::3] * 2, invert=True),
        torch.repeat_interleave(x, (ids == ids).long() * 2, 0, output_size=2 * len(x)),
        torch.bucketize(ties, x[:, 0].sort()[0], right=True),
    )


def add(tank, tmp_path, function, args, dynamic=None):
    program = pt2.export(pt2.Function(function), args, dynamic=dynamic and {"args": dynamic})
    archive = pt2.save(program, tmp_path / "model.pt2")
    pt2.assert_passes(tank, archive, pt2.outputs_of(function, args))
    return archive


def assert_passes(tank, *options):
    [result] = tank.json("run", "model", "--repeat", 0, *options, env=lavapipe("conda"))["results"]
    assert result["status"] == "pass"
    return result


@pytest.mark.parametrize(
    "length", [1061, *(pytest.param(n, marks=pytest.mark.full) for n in (65, 128, 40_003))]
)
def test_long_lines_match_pytorch_everywhere(tank, tmp_path, length):
    add(tank, tmp_path, basics, sample(length))
    assert assert_passes(tank, "--check", "kernels")["kernel_check"]["coverage"] > 0.999
    check_upstream(Exported(tank, "model", tmp_path / "exported"))


@pytest.mark.full
@pytest.mark.parametrize("length", [131, 5000])
def test_what_is_built_on_them_matches_pytorch(tank, tmp_path, length):
    add(tank, tmp_path, others, sample(length))


@pytest.mark.full
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_iree_gets_them_right(tank, tmp_path, is_dynamic):
    dynamic = ({0: Dim("length")},) * 3 if is_dynamic else None
    add(tank, tmp_path, basics, sample(1061), dynamic)
    assert_passes(tank, "--backend", "iree-cpu")


@pytest.mark.full
def test_a_dynamic_length_may_be_anything(tank, tmp_path):
    archive = add(tank, tmp_path, basics, sample(100), ({0: Dim("length")},) * 3)
    for length in 0, 1, 17, 33_333:
        args = sample(length)
        inputs = save_arrays(tmp_path, "input", pt2.arrays_of(args))
        pt2.assert_passes(tank, archive, pt2.outputs_of(basics, args), *inputs)
        check_upstream(Exported(tank, "model", tmp_path / f"exported-{length}"))


def test_an_index_out_of_range_is_an_error(tank, tmp_path):
    _, x, ids = sample(200)
    add(tank, tmp_path, lambda x, ids: x.index_add(0, ids + 1, x), (x, ids))
    ids[77] = 199
    inputs = save_arrays(tmp_path, "input", pt2.arrays_of([x, ids]))
    refusal = tank("import", tmp_path / "model.pt2", "--name", "bad", *inputs, status=2).stderr
    assert "an index is 200" in refusal
    assert "index 200 is out of range" in tank("run", "model", *inputs, status=2).stderr


def test_near_ties_in_a_long_sort_are_left_out_and_the_rest_is_compared(tank, tmp_path):
    def order(x):
        return x.sum(1).argsort(stable=True)

    torch.manual_seed(0)
    x = torch.rand(150, 40) + torch.randperm(150)[:, None]
    x[7] = x[99].flip(0)
    archive = add(tank, tmp_path, order, (x,))
    assert assert_passes(tank)["bounds"][0]["open_elements"] == 2
    [golden] = pt2.outputs_of(order, (x,))
    wrong = np.roll(golden, 1)
    assert pt2.import_with_goldens(tank, archive, [wrong])
    tank("run", "model", status=1)
