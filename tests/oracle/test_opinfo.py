"""PyTorch's own samples of its ops, on tank's reference and on the Vulkan device."""

import itertools
import random
from pathlib import Path

import pytest
import torch

from support import opinfo
from support.layers import INEXACT

pytestmark = pytest.mark.filterwarnings("ignore")

SHARDS = 8
SAMPLE_COUNT = 6
MISSING = set(Path(__file__).with_name("opinfo_missing.txt").read_text().split("\n\n")[1].split())


def seeded_sample(dtype, count):
    """One sample each of `count` ops."""
    names = sorted(opinfo.ops().keys() - MISSING)
    random.Random(str(dtype)).shuffle(names)
    last_samples = (opinfo.samples(name, dtype, 2)[-1:] for name in names)
    return [batch[0] for batch in itertools.islice(filter(None, last_samples), count)]


def check_seeded_sample(judge, count):
    for dtype in opinfo.TOLERANCES:
        outcome = judge(seeded_sample(dtype, count), dtype)
        assert not outcome.faults, "\n".join(outcome.faults)
        assert outcome.passed >= count * 3 // 4, "\n".join(outcome.refusals)


def test_a_seeded_sample(tank, tmp_path):
    check_seeded_sample(opinfo.Judge(tank, tmp_path), 16)
    check_seeded_sample(opinfo.Judge(tank, tmp_path, INEXACT, ("--check", "kernels")), 8)


@pytest.mark.full
def test_a_larger_sample_kernel_by_kernel_on_an_inexact_driver(tank, tmp_path):
    check_seeded_sample(opinfo.Judge(tank, tmp_path, INEXACT, ("--check", "kernels")), 100)


@pytest.mark.full
@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("dtype", opinfo.TOLERANCES, ids=str)
def test_every_op(tank, tmp_path, dtype, shard):
    """In f32 each op is tried decomposed too, and one of the two forms must take its samples.
    In the other types, tank must take three quarters of the ops that it takes in f32."""
    judge, faults, tried, missing = opinfo.Judge(tank, tmp_path), [], set(), set()
    names = sorted(opinfo.ops())[shard::SHARDS]
    for name in names:
        if not (batch := opinfo.samples(name, dtype, SAMPLE_COUNT)):
            continue
        tried.add(name)
        forms = [False, True] if dtype == torch.float32 else [False]
        outcomes = [judge(batch, dtype, decompose) for decompose in forms]
        faults += [f"{name}: {fault}" for outcome in outcomes for fault in outcome.faults]
        if not any(outcome.passed and not outcome.refusals for outcome in outcomes):
            missing.add(name)
    assert not faults, "\n".join(faults)
    if dtype == torch.float32:
        assert missing == MISSING.intersection(names)
    assert len(missing - MISSING) < len(tried - MISSING) / 4, missing - MISSING


def test_a_wrong_value_or_shape_is_a_fault(tank, tmp_path):
    def judge_with(change):
        [sample] = opinfo.samples("abs", torch.float32, 1)
        sample.op = Changed(sample.op, change)
        return opinfo.Judge(tank, tmp_path)([sample], torch.float32)

    assert judge_with(lambda y: y).passed == 1
    reference, device = judge_with(lambda y: y * 1.001).faults
    assert "disagrees" in reference and "mismatch" in device
    assert "golden 0 is" in judge_with(lambda y: y[None]).faults[0]


class Changed:
    """An op whose eager result is not what it exports."""

    name = "changed"

    def __init__(self, op, change):
        self.op, self.change = op, change

    def __call__(self, *args):
        return self.op(*args) if torch.compiler.is_exporting() else self.change(self.op(*args))
