"""The zoo's IR, run by upstream MLIR and by IREE, against the goldens."""

import pytest

from support import rounds, zoo
from support.upstream import check_upstream, run_upstream

QUICK = ["embedding-bag-toy", "embedding-bag-padding", "embedding-bag-int4", "embedding-hashed"]
QUICK += ["embedding-collection", "dlrm-toy", "bert-tiny"]


@pytest.mark.parametrize("name", zoo.sampled(zoo.SMALL, QUICK))
def test_upstream_runs_the_small_models(tank, tmp_path, name):
    check_upstream(zoo.generate(tank, name, tmp_path))


def test_upstream_runs_random_models(tank, tmp_path):
    for name in zoo.store_random_models(tank, range(rounds(6, 60))):
        check_upstream(zoo.Exported(tank, name, tmp_path / name))


def test_upstream_notices_a_read_out_of_bounds(tank, tmp_path):
    exported = zoo.generate(tank, "embedding-bag-toy", tmp_path)
    exported.cases[0].inputs[0][0] = 10
    with pytest.raises(AssertionError, match="out-of-bounds"):
        run_upstream(exported)


@pytest.mark.parametrize("name", zoo.sampled(zoo.DEFAULT + zoo.VISION, ["embedding-bag-padding"]))
def test_iree_runs_the_default_models(tank, name):
    tank("gen", name)
    results = tank.json("run", name, "--backend", "iree-cpu", "--repeat", 0)["results"]
    assert {result["status"] for result in results} == {"pass"}
