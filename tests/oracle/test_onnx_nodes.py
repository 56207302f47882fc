"""ONNX's own tests of its ops, on tank's reference and on the Vulkan device."""

import copy
import random

import pytest

from support import onnx_nodes

SHARDS = 8
SAMPLE_COUNT = 40
LEAST_PASSED = 1600


def check(tank, folder, names):
    outcomes = {name: onnx_nodes.judge(tank, folder, onnx_nodes.cases()[name]) for name in names}
    surprises = [
        f"{name}: {outcome.kind}: {outcome.message}"
        for name, outcome in outcomes.items()
        if outcome.kind != ("refused" if name in onnx_nodes.REFUSED else "pass")
    ]
    assert not surprises, "\n".join(surprises)


def test_a_seeded_sample(tank, tmp_path):
    names = sorted(onnx_nodes.cases())
    exceptions = onnx_nodes.REFUSED | onnx_nodes.CALIBRATED
    assert exceptions <= {*names} and len(names) - len(exceptions) >= LEAST_PASSED
    check(tank, tmp_path / "case", random.Random(0).sample(names, SAMPLE_COUNT))


@pytest.mark.full
@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_case(tank, tmp_path, shard):
    check(tank, tmp_path / "case", sorted(onnx_nodes.cases())[shard::SHARDS])


def test_a_wrong_value_or_shape_is_a_fault(tank, tmp_path):
    def judge_with(change):
        case = copy.copy(onnx_nodes.cases()["test_abs"])
        [(inputs, [y])] = case.data_sets
        case.data_sets = [(inputs, [change(y)])]
        return onnx_nodes.judge(tank, tmp_path / "case", case)

    assert judge_with(lambda y: y).kind == "pass"
    wrong = judge_with(lambda y: y * 1.01)
    assert wrong.kind == "fault" and "disagrees" in wrong.message and "mismatch" in wrong.message
    assert judge_with(lambda y: y[None]).kind == "fault"
