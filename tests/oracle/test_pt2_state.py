"""Buffers and inputs that a .pt2 writes, carried from step to step, against PyTorch's own."""

import copy

import pytest
import torch

import tank_zoo
from support import BINARY, pt2
from support.foreign import save_arrays


class Streaming(torch.nn.Module):
    """Writes one buffer whole, one through a view and an input. `gain` is only read."""

    def __init__(self):
        super().__init__()
        self.register_buffer("gain", torch.tensor([2.0, -1, 0.5]))
        self.register_buffer("mean", torch.tensor([1.0, 2, 3]))
        self.register_buffer("last", torch.zeros(2, 3), persistent=False)

    def forward(self, x, total):
        y = (x - self.mean) * self.gain + self.last[1] + total
        self.mean.lerp_(x, 0.25)
        self.last[1] = x
        total += x
        return y


def rows(count):
    return torch.randn(count, 3, generator=torch.Generator().manual_seed(0))


def save_steps(folder, steps):
    for k, (inputs, goldens) in enumerate(steps):
        (step := folder / f"cases/stream/step_{k}").mkdir(parents=True)
        save_arrays(step, "input", pt2.arrays_of(inputs))
        save_arrays(step, "golden", pt2.arrays_of(goldens))
    return "--name", "m", "--cases", folder / "cases"


def status(tank):
    return {result["status"] for result in tank.json("run", "m", status=None)["results"]}


@pytest.mark.parametrize("decompose", [False, True])
def test_what_is_written_is_carried(tank, tmp_path, decompose):
    module, total = Streaming(), torch.zeros(3)
    program = pt2.export(copy.deepcopy(module), (torch.ones(3), torch.zeros(3)))
    archive = pt2.save(program, tmp_path / "model.pt2", decompose)
    steps = [([x], [module(x, total)]) for x in rows(4)]
    steps[-1][1].extend([module.mean, module.last, total])
    words = "import", archive, *save_steps(tmp_path, steps)

    assert tank.json(*words, "--carry", "*")["warnings"] == []
    shown = tank.json("show", "m")
    assert [port["name"] for port in shown["inputs"]] == ["x", "total", "mean", "last"]
    assert [port["name"] for port in shown["outputs"]][1:] == [
        "next.mean",
        "next.last",
        "next.total",
    ]
    assert [weight["name"] for weight in shown["weights"]] == ["gain"]
    assert status(tank) == {"pass"}

    for k in 1, 2, 3:
        (tmp_path / f"cases/stream/step_3/golden_{k}.npy").unlink()
    assert tank.json(*words, "--carry", "*")["warnings"] == []
    assert tank.json("show", "m")["provenance"]["goldens"] == "user and reference"
    assert status(tank) == {"pass"}

    forgetful = tank.json(*words, "--carry", "total", "--carry", "m*")
    assert "disagrees with golden 0 of stream, step 1" in forgetful["warnings"][0]
    assert status(tank) == {"mismatch"}
    assert 'no buffer or input "gain"' in tank(*words, "--carry", "gain", status=2).stderr


def test_a_tie_in_one_step_leaves_open_what_it_decides_in_the_next(tank, tmp_path):
    def remember(x, chosen):
        return x[chosen] + x[:1], x.topk(1).indices

    ones, later = torch.ones(4), torch.tensor([1.0, 2, 4, 8])
    archive = pt2.save(
        pt2.export(pt2.Function(remember), (later, torch.tensor([0]))), tmp_path / "m"
    )
    # As from a PyTorch that takes the second of the equal elements.
    steps = [([ones], [torch.tensor([2.0])]), ([later], [torch.tensor([3.0]), torch.tensor([3])])]
    report = tank.json("import", archive, *save_steps(tmp_path, steps), "--carry", "1=1")
    assert not [line for line in report["warnings"] if "disagrees" in line]
    assert status(tank) == {"pass"}


def test_a_run_of_positions_is_one_slice_which_must_fit(tank, tmp_path):
    def append(cache, part, start):
        return cache.index_copy(0, torch.arange(part.shape[0]) + start, part)

    module, length = pt2.Function(append), {0: torch.export.Dim("length", max=8)}
    args = rows(8), -rows(3), torch.tensor(5)
    archive = pt2.save(pt2.export(module, args, dynamic=[(None, length, None)]), tmp_path / "m")
    pt2.assert_passes(tank, archive, pt2.outputs_of(module, args))
    assert "scatter" not in tank.json("show", "model")["provenance"]["lowered"]
    for start in -1, 6:
        inputs = save_arrays(tmp_path, "input", pt2.arrays_of([*args[:2], torch.tensor(start)]))
        assert "out of range" in tank("run", "model", *inputs, status=2).stderr
        refusal = tank("import", archive, "--name", "outside", *inputs, status=2).stderr
        assert "an index is" in refusal


def test_add_torch_takes_steps_and_leaves_the_buffers_as_they_were(tank, monkeypatch):
    monkeypatch.setenv("TANK_HOME", str(tank.home))
    monkeypatch.setenv("TANK_BINARY", str(BINARY))
    module, (first, *later) = Streaming(), [(x, x * x) for x in rows(3)]
    for steps in later, []:
        tank_zoo.add_torch("m", module, first, steps=steps, cases=later[:1])
        assert status(tank) == {"pass"}
        assert len(tank.json("show", "m").get("carries") or []) == len(steps)
        assert module.mean.tolist() == [1, 2, 3] and not module.last.any()
    tank_zoo.add_torch("m", module, first, steps=later)
    with pytest.raises(tank_zoo.TankError, match="has state"):
        tank_zoo.load("m")
    with pytest.raises(ValueError, match="writes to no buffer"):
        tank_zoo.add_torch("m", torch.nn.ReLU(), first[:1], steps=[first[1:]])
