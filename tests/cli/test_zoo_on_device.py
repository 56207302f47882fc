"""The zoo on Vulkan, against the reference."""

import json

import pytest

from support import LAVAPIPES, lavapipe, rounds, zoo
from support.layers import INEXACT
from support.seeded import FLOAT_FORMS, INT8_FORMS, write_form

TARGETS = [(driver, tiling) for driver in LAVAPIPES for tiling in ("cpu", "gpu")]


def failures(tank, driver, *options, layer=None):
    env = lavapipe(driver) | (layer or {})
    done = tank("run", "*", "--repeat", 0, "--json", *options, status=None, env=env)
    results = json.loads(done.stdout)["results"]
    failed = [result for result in results if result["status"] != "pass"]
    assert results and done.returncode == bool(failed)
    return failed


@pytest.mark.parametrize(
    "driver", [pytest.param("debian"), pytest.param("conda", marks=pytest.mark.full)]
)
def test_small_models(tank, driver):
    tank("gen", *zoo.SMALL_TO_RUN)
    assert failures(tank, driver) == []


@pytest.mark.full
@pytest.mark.parametrize(("driver", "tiling"), TARGETS)
@pytest.mark.usefixtures("with_zoo")
def test_default_zoo(tank, driver, tiling):
    tank("gen")
    assert failures(tank, driver, "--flag", f"tiling={tiling}") == []


@pytest.mark.parametrize(
    ("driver", "tiling"),
    [t if t == ("conda", "cpu") else pytest.param(*t, marks=pytest.mark.full) for t in TARGETS],
)
@pytest.mark.usefixtures("with_zoo")
def test_an_inexact_driver_passes_with_each_kernel_checked(tank, driver, tiling):
    first = 7000 + 100 * TARGETS.index((driver, tiling))
    zoo.store_random_models(tank, range(first, first + rounds(2, 100)))
    options = "--flag", f"tiling={tiling}", "--check", "kernels"
    assert failures(tank, driver, *options, layer=INEXACT) == []


@pytest.mark.parametrize("form", zoo.sampled(FLOAT_FORMS + INT8_FORMS, ["dlrm int8", "basic f16"]))
def test_each_family_in_each_precision(tank, tmp_path, form):
    tank("gen", write_form(tmp_path, form))
    driver, tiling = TARGETS[(FLOAT_FORMS + INT8_FORMS).index(form) % len(TARGETS)]
    assert failures(tank, driver, "--flag", f"tiling={tiling}", "--check", "kernels") == []


def test_an_activation_that_overflows_f16_does_so_in_the_golden_too(tank, tmp_path):
    weights = {"bot_l.0.weight": [[6e4]], "top_l.0.weight": [[1e-5, 1e-5]]}
    case = {"inputs": {"dense": [[2], [0.5]], "ids_0": [0, 1], "offsets_0": [0, 1]}}
    keys = dict(tables=[2], bottom=[1, 1], top=[1], interaction="cat", weights=weights, cases=case)
    spec = zoo.write_spec(
        tmp_path, family="dlrm", dtype="f16", constant_outputs="probability", **keys
    )
    _, logits = zoo.generate(tank, spec, tmp_path).cases[0].goldens
    assert [logit == float("inf") for logit in logits.ravel()] == [True, False]
    assert failures(tank, "debian") == []


@pytest.mark.full
@pytest.mark.parametrize("name", zoo.LARGE + zoo.VISION)
def test_large_models(tank, name):
    tank("gen", name)
    assert failures(tank, "conda") == []
    if name == "dlrm-kaggle":  # Debian's lavapipe has 2 GiB.
        assert {result["status"] for result in failures(tank, "debian")} == {"unsupported"}


def test_a_demand_that_is_not_met_fails_the_run(tank, tmp_path):
    tank("gen", zoo.write_spec(tmp_path, family="embedding", rows=9, dim=4, demands={"matmul": 1}))
    done = tank("run", "mine", status=1)
    assert "demands exactly 1 matmul dispatches, but the run had 0" in done.stdout + done.stderr
