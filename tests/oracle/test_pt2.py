"""How `tank import` reads a torch.export archive: mutation, sizes, weights, goldens and faults."""

import copy
import json
import math
import random
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

from support import pt2, rounds
from support.foreign import save_arrays
from support.zoo import Exported


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def archive_of(tmp_path, model, *args, dynamic=None, decompose=False):
    model = model if isinstance(model, nn.Module) else pt2.Function(model)
    dynamic = dynamic and {"args": dynamic}
    program = pt2.export(model, copy.deepcopy(args), dynamic=dynamic)
    return pt2.save(program, tmp_path / "model.pt2", decompose)


def check(tank, tmp_path, function, *args, **options):
    archive = archive_of(tmp_path, function, *args, **options)
    pt2.assert_passes(tank, archive, pt2.outputs_of(function, args))
    return archive


def check_other_inputs(tank, archive, function, *args):
    inputs = save_arrays(archive.parent, "input", pt2.arrays_of(args))
    pt2.assert_passes(tank, archive, pt2.outputs_of(function, args), *inputs)


def refusal(tank, archive, *options):
    message = tank("import", archive, "--name", "model", *options, status=2).stderr
    assert tank.json("ls")["artifacts"] == []
    return message


# ---- Mutation


def writes_through_views(x):
    y = x * 2
    row, flat, turned = y[1], y.view(-1), y.T
    before = row + 0
    y[:, 0] = 1
    turned[2].mul_(3)
    flat[1::5] += x[0, :3]
    y.split(2, 1)[1].clamp_(max=0.5)
    y[torch.tensor([0, 2]), 1] = x[0, :2]
    copied = turned.contiguous().neg_()
    y[y > 1.5] = -1
    y.reshape(2, 6)[0, :2].copy_(x[2, 2:])
    y.diagonal(1).add_(4)
    y.unfold(1, 2, 2)[0, 1].neg_()
    y.as_strided((2,), (3,), 1).mul_(5)
    mask = x > 0
    mask &= y < 0
    x.unsqueeze(0).relu_()
    return y, row, flat, before, copied, mask, x + 1, torch.add(y, 1, out=torch.empty(3, 4))


@pytest.mark.parametrize("decompose", [False, True])
def test_writes_reach_every_alias(tank, tmp_path, decompose):
    check(tank, tmp_path, writes_through_views, torch.randn(3, 4), decompose=decompose)


def test_an_alias_that_cannot_be_followed_is_refused(tank, tmp_path):
    def function(x):
        y = x + 1
        y[:, :2].reshape(3, 2, 1).zero_()
        return y

    x = torch.randn(3, 3)
    assert "run_decompositions" in refusal(tank, archive_of(tmp_path, function, x))
    check(tank, tmp_path, function, x, decompose=True)


def writes_through_masks(x, n):
    y, rows, odd = x * 2, x[:, 0] > 0, n % 2 == 1
    y[y > 0] += 1
    y[x < 0] = y[x < 0].exp() * x[x < 0]
    y[rows] *= x[0]
    y[:, odd[0]] -= 3
    turned = torch.zeros_like(x)
    turned[odd.flip(0)] = x[odd]
    m = n.clone()
    m[n != 0] = 60 // n[n != 0]
    return y, turned, m, y.fill_diagonal_(0)


@pytest.mark.parametrize("decompose", [False, True])
def test_selections_by_masks_are_written_back(tank, tmp_path, decompose):
    args = torch.randn(3, 4), torch.tensor([[1, 0, 3, 4], [0, 5, 2, 2], [7, 8, 0, 1]])
    check(tank, tmp_path, writes_through_masks, *args, decompose=decompose)


def test_training_moves_the_running_statistics(tank, tmp_path):
    def function(x, mean, variance):
        moved = [mean + 0, variance + 0, mean * 2, variance * 2]
        F.batch_norm(x, *moved[:2], training=True)
        F.instance_norm(x, *moved[2:], momentum=0.3)
        return moved

    check(tank, tmp_path, function, torch.randn(2, 3, 4), torch.randn(3), torch.rand(3))


def test_subgraphs(tank, tmp_path):
    def function(x):
        with torch.no_grad():
            y = x * 2
        with torch.autocast("cpu", torch.bfloat16):
            z = y @ y.T
        return z, [torch.cond(p, torch.sin, torch.cos, (y,)) for p in (x.sum() > 0, x.sum() <= 0)]

    check(tank, tmp_path, function, torch.randn(3, 4))


def test_a_check_that_decomposition_orders_by_tokens_is_skipped(tank, tmp_path):
    def function(x):
        return {"inverse": torch.linalg.inv(x), "twice": torch.linalg.inv(2 * x)}

    check(tank, tmp_path, function, torch.randn(2, 2) + 4 * torch.eye(2), decompose=True)
    outputs = tank.json("show", "model")["outputs"]
    assert [output["name"] for output in outputs] == ["inverse", "twice"]


# ---- Dynamic sizes


def uses_sizes(x, y):
    n, m = x.shape
    return (
        torch.cat([x[1:], x[::2], y[:-1, None].expand(-1, m)]).flatten() * n**-0.5,
        torch.arange(n + m) % (n // 2) + torch.sym_max(n, m) - torch.sym_min(n, m) * n / m,
        F.avg_pool1d(F.pad(x, (1, 2)), 3, 2, ceil_mode=True),
        F.interpolate(x[None], scale_factor=2),
        *x.cumsum(0).tril().sort(1),
        x.roll(1, 0).repeat(2, 1)[-1],
        x.view(-1).mean() + x.numel() + y.argmax().item(),
        n * 2,
        x * (x.stride(0) + math.trunc(-n / 4) + torch.sym_sqrt(n) + n**2),
        x + -n % 3,
        torch.cond((n > m) & (m != 8) | torch.sym_not(n < 7), torch.sin, torch.cos, (x,)),
    )


@pytest.mark.parametrize("decompose", [False, True])
def test_dynamic_sizes_stay_dynamic(tank, tmp_path, decompose):
    rows = Dim("rows", min=4, max=64)
    dynamic = ({0: rows, 1: Dim.AUTO}, {0: 2 * rows + 1})
    args = torch.randn(6, 5), torch.randn(13)
    archive = check(tank, tmp_path, uses_sizes, *args, dynamic=dynamic, decompose=decompose)
    check_other_inputs(tank, archive, uses_sizes, torch.randn(9, 8), torch.randn(19))
    for n, length, fault in [(65, 131, "64"), (3, 7, "4"), (9, 20, "2*args_0_dim0+1")]:
        inputs = save_arrays(
            tmp_path, "input", pt2.arrays_of([torch.ones(n, 5), torch.ones(length)])
        )
        assert fault in tank("run", "model", *inputs, status=2).stderr


def test_a_dynamic_bag_takes_no_ids_and_checks_them(tank, tmp_path):
    bag = nn.EmbeddingBag(10, 3, mode="sum")
    model, offsets = pt2.Function(bag.forward, bag), torch.tensor([0, 1])
    dynamic = ({0: Dim("ids")}, {0: Dim("bags")})
    archive = check(tank, tmp_path, model, torch.tensor([1, 2, 4, 5]), offsets, dynamic=dynamic)
    check_other_inputs(tank, archive, model, torch.tensor([], dtype=torch.int64), torch.tensor([0]))
    for ids, offsets, fault in [([1, 10], [0], "[1] is 10"), ([1, 2], [0, 2, 1], "[2] is 1")]:
        inputs = save_arrays(tmp_path, "input", [np.array(ids), np.array(offsets)])
        assert fault in tank("run", "model", *inputs, status=2).stderr


def test_bags_read_pieces_whose_bounds_the_data_decides(tank, tmp_path):
    def function(ids, weights, bounds, small, large):
        first, second = bounds.tolist()
        offsets = torch.tensor([0, 1])
        head, tail = ids.split([first, ids.shape[0] - first])
        rest, scales = ids[second:], weights[second:]
        torch._check(rest.shape[0] == scales.shape[0])
        return (
            F.embedding_bag(head, small, offsets, mode="mean"),
            F.embedding_bag(tail.int(), large, offsets.int(), mode="max"),
            F.embedding_bag(rest, large, offsets, mode="sum", per_sample_weights=scales),
        )

    ids, tables = torch.tensor([0, 2, 1, 8, 7, 5, 3]), (torch.randn(3, 2), torch.randn(9, 2))
    check(tank, tmp_path, function, ids, torch.randn(7), torch.tensor([3, 4]), *tables)


def test_a_cache_may_be_empty(tank, tmp_path):
    def function(cache, x):
        keys = torch.cat([cache, x], 1)
        places = torch.arange(cache.shape[1], keys.shape[1])
        return F.scaled_dot_product_attention(x, keys, keys), keys, places

    x = torch.randn(2, 3, 4)
    archive = check(tank, tmp_path, function, torch.randn(2, 5, 4), x, dynamic=({1: Dim.AUTO}, {}))
    check_other_inputs(tank, archive, function, torch.randn(2, 0, 4), x)


def test_a_size_that_must_be_fixed_is_a_warning(tank, tmp_path):
    def function(x):
        return F.interpolate(x, size=5, mode="linear")

    x = torch.randn(3, 2, 8)
    archive = archive_of(tmp_path, function, x, dynamic=({0: Dim.AUTO, 2: Dim.AUTO},))
    [warning] = pt2.import_with_goldens(tank, archive, pt2.outputs_of(function, (x,)))
    assert "args_0_dim2 is fixed at 8" in warning
    assert "tensor<?x2x8xf32>" in Exported(tank, "model", tmp_path / "out").ir


# ---- Weights, inputs and goldens


class Stored(nn.Module):
    def __init__(self):
        super().__init__()
        whole = torch.randn(6, 5)
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.turned = nn.Parameter(whole[1:5, 1:].T)
        self.stretched = nn.Buffer(torch.randn(1).expand(4), persistent=False)
        self.plain = torch.randn(20, 4)
        self.unused = nn.Parameter(torch.ones(2))

    def forward(self, x, scale, parts, *, unused=None, extra=None):
        y = self.second(self.first(x)) @ self.turned + self.stretched + self.plain.sum(0)
        return {"sum": y * scale + parts["b"] - parts["a"][0], "nothing": None, "extra": extra + 1}


def test_weights_and_nested_inputs(tank, tmp_path):
    model, x = Stored(), torch.randn(4, 6).T[2:5]
    args = x, 3, {"b": torch.randn(4), "a": [nn.Parameter(torch.randn(4))]}
    kwargs = {"extra": torch.arange(3), "unused": torch.ones(1, dtype=torch.bool)}
    archive = pt2.save(pt2.export(model, args, kwargs), tmp_path / "model.pt2")
    tank("import", archive, "--name", "model")
    exported = Exported(tank, "model", tmp_path / "out")
    assert [port["name"] for port in exported.outline["outputs"]] == ["sum", "extra"]
    assert [port["name"] for port in exported.outline["inputs"]] == [
        "x",
        "parts_b",
        "parts_a_0",
        "extra",
        "unused",
    ]
    assert len(exported.weights) == 6
    [case] = exported.cases
    np.testing.assert_array_equal(case.inputs[0], x)
    for golden, expected in zip(case.goldens, pt2.outputs_of(model, args, kwargs), strict=True):
        np.testing.assert_allclose(golden, expected, rtol=1e-5, atol=1e-5)
    tank("run", "model")


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.turns = nn.Buffer(torch.polar(torch.ones(9, 4), torch.randn(9, 4)), persistent=False)

    def forward(self, x):
        pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
        turns = self.turns[: x.shape[1]].view(1, x.shape[1], 1, 4)
        return torch.view_as_real(pairs * turns).flatten(3).type_as(x)


@pytest.mark.parametrize("decompose", [False, True])
def test_rotary_embeddings_through_a_complex_buffer(tank, tmp_path, decompose):
    model = Rotary()
    model, dynamic = pt2.Function(model.forward, model), ({1: Dim("length", max=8)},)
    x = torch.randn(2, 5, 3, 8).half()
    archive = check(tank, tmp_path, model, x, dynamic=dynamic, decompose=decompose)
    check_other_inputs(tank, archive, model, x[:, :2])


def test_an_archive_of_pytorch_2_8(tank, tmp_path):
    """PyTorch 2.8.0 saved it, and gave this golden. It has a tied weight, a buffer that is not
    persistent, a transposed constant and a dynamic batch."""
    golden = [
        [2.2650902, 1.3888954, 2.9616339, 3.3096819],
        [2.4561031, 1.2140204, 2.8346820, 2.9986746],
        [2.2419164, 1.5905449, 2.8614016, 3.1394954],
    ]
    archive = Path(shutil.copy(Path(__file__).with_name("torch-2.8.pt2"), tmp_path))
    pt2.assert_passes(tank, archive, [np.float32(golden)])


def test_a_float_that_no_integer_holds_has_one_value(tank, tmp_path):
    x = torch.tensor([math.nan, math.inf, -math.inf, 1e30, -1e30, 3e9, 300, -1.5])
    dtypes = torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8

    def function(*reals):
        return [real.to(dtype) for real in reals for dtype in dtypes]

    tank("import", archive_of(tmp_path, function, x, x.half(), x.double()), "--name", "model")
    tank("run", "model")


def test_any_names_are_taken(tank, tmp_path):
    table = nn.ParameterDict(
        {name: nn.Parameter(torch.randn(3)) for name in ('a b/"é', "a b_", "X", "x")}
    )
    model = pt2.Function(
        lambda x: {f"%{name}\\": x * weight for name, weight in table.items()}, table
    )
    check(tank, tmp_path, model, torch.randn(3))
    tank("export", "model", tmp_path / "out")


def test_a_wrong_golden_is_a_warning_and_then_a_mismatch(tank, tmp_path):
    x = torch.randn(2, 3)
    archive, golden = archive_of(tmp_path, torch.tanh, x), x.tanh().numpy()
    golden[1, 2] += 0.25
    [warning] = pt2.import_with_goldens(tank, archive, [golden])
    assert "by up to 0.25" in warning and "[1][2]" in warning
    assert tank.json("run", "model", status=1)["results"][0]["status"] == "mismatch"
    assert pt2.import_with_goldens(tank, archive, [golden], "--atol", 0.3) == []


def test_a_constant_output_is_a_warning(tank, tmp_path):
    archive = archive_of(tmp_path, lambda x: (x.abs() + 50).sigmoid(), torch.randn(3))
    assert "constant" in tank("import", archive, "--name", "model").stderr
    tank("run", "model")


def test_inputs_and_goldens_must_fit(tank, tmp_path):
    archive, x = archive_of(tmp_path, torch.tanh, torch.randn(2, 3)), np.ones((2, 3), np.float32)
    for kind, arrays, fault in [
        ("golden", [x, x], "needs 1 golden (f32[2,3]), but got 2"),
        ("golden", [x.T], "f32[3,2]"),
        ("golden", [x.astype(np.float64)], "f64[2,3]"),
        ("input", [x[0]], "f32[3]"),
        ("input", [x, x], "2"),
    ]:
        assert fault in refusal(tank, archive, *save_arrays(tmp_path, kind, arrays))


def test_an_archive_without_samples_needs_inputs(tank, tmp_path):
    x = torch.randn(3)
    program = pt2.export(pt2.Function(torch.tanh), (x,))
    program.example_inputs = None
    archive = pt2.save(program, tmp_path / "model.pt2")
    assert "--input" in refusal(tank, archive)
    check_other_inputs(tank, archive, torch.tanh, x)


# ---- Refusals


def test_one_message_lists_every_unsupported_op(tank, tmp_path):
    inner = pt2.Function(lambda x: x.matrix_exp().matrix_exp())
    outer = pt2.Function(lambda x: inner(x), inner)
    model = pt2.Function(lambda x: outer(x.pinverse()).matrix_exp() + torch.rand(3), outer)
    assert refusal(tank, archive_of(tmp_path, model, torch.eye(3))).splitlines()[1:] == [
        "  aten.pinverse.default: 1 use, first in the top module",
        "  aten.matrix_exp.default: 3 uses, first in parts.0.parts.0",
        "  aten.rand.default: 1 use, first in the top module",
    ]


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda x: F.dropout(x, 0.5, training=True), "model.eval()"),
        (lambda x: x[x > 0], "depends on the data"),
        (lambda x: torch.ones(x.argmax().item()), "computed at run time"),
        (lambda x: x[x > 0].cumsum(0).sum(), "depends on the data"),
        (lambda x: x.cfloat().sqrt(), "sqrt on complex"),
        (lambda x: x.double().lgamma(), "not for f64"),
        (lambda x: torch.linalg.matrix_norm(x, 2), "singular values"),
        (
            lambda x: torch.stft(x, 2, 1, center=False, align_to_window=True, return_complex=True),
            "align",
        ),
        (lambda x: torch.embedding_bag(x, x.argmax(1), torch.tensor([0]))[2], "embedding_bag"),
        (lambda x: x[x.argmax(1) + 5], "has size 2"),
    ],
)
def test_what_cannot_be_imported_says_why(tank, tmp_path, function, fault):
    assert fault in refusal(tank, archive_of(tmp_path, function, torch.randn(2, 3)))


def rewrite(archive, target, change):
    """Copies an archive, with `change(name, bytes)` in place of each file, or None for no file."""
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if (data := change(name, old.read(name))) is not None:
                new.writestr(name, data)
    return target


def test_damaged_archives(tank, tmp_path):
    archive, bad = archive_of(tmp_path, nn.Linear(3, 2), torch.randn(3)), tmp_path / "bad.pt2"
    for part, change, fault in [
        ("weight_0", lambda data: data[:-1], "outside its 23 bytes"),
        ("weight_1", lambda data: None, "lacks data/weights/weight_1"),
        ("model.json", lambda data: data[:50], "model.json:1:"),
        ("model.json", lambda data: data.replace(b'"major": 8', b'"major": 9'), "version 9"),
        ("model.pt", lambda data: data[:100], "--input"),
    ]:
        rewrite(
            archive, bad, lambda name, data, p=part, f=change: f(data) if name.endswith(p) else data
        )
        assert fault in refusal(tank, bad)
    torch.save(nn.Linear(3, 2).state_dict(), bad)
    assert "torch.export.save" in refusal(tank, bad)


def places(value):
    """Each container and key in a JSON document, but for comments on where an op came from."""
    for key in value if isinstance(value, dict) else range(len(value)):
        if key != "metadata":
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])


def mutate(text, chance):
    program = json.loads(text)
    graph = program["graph_module"]["graph"]
    container, key = chance.choice(list(places(chance.choice([graph["nodes"]] * 3 + [program]))))
    other, other_key = chance.choice(list(places(graph["nodes"])))
    strange = [None, -1, 0, 7, -(2**63), 2**63 - 1, "", [], {}, copy.deepcopy(other[other_key])]
    container[key] = chance.choice(strange)
    return json.dumps(program)


def test_a_malformed_program_never_crashes(tank, tmp_path):
    archive = archive_of(tmp_path, writes_through_views, torch.randn(3, 4))
    chance = random.Random(0)
    for _ in range(rounds(40, 1000)):
        bad = rewrite(
            archive,
            tmp_path / "bad.pt2",
            lambda name, data: mutate(data, chance) if name.endswith("model.json") else data,
        )
        assert tank("import", bad, "--name", "model", status=None).returncode in (0, 2)
