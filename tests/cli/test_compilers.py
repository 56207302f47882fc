"""tank as other C compilers build it. GCC 14 has miscompiled it before."""

import sys
from pathlib import Path

import pytest

from support import ROOT, lavapipe, missing, program, zoo
from support.make import make

TOOLS = Path(sys.prefix).parent


@pytest.mark.parametrize("compiler", ["gcc14", pytest.param("clang", marks=pytest.mark.full)])
def test_the_small_models_keep_their_digests_and_pass(tank, compiler):
    if compiler == "clang":
        program("clang-22")
    elif not (TOOLS / compiler).exists():
        missing("GCC 14")
    make(f"build/tank-{compiler}", f"TOOLS={TOOLS}")
    made = tank.json("gen", *zoo.SMALL_TO_RUN)["artifacts"]
    fuzz = "fuzz", "--seed=1", "--count=50", "--compile-only", "--backend=command"
    fuzz += ("--compile-command=cp {ir} {compiled}",)
    random_models = tank.json(*fuzz)["digest"]

    tank.command = [ROOT / f"build/tank-{compiler}"]
    own = tank.json("gen", *zoo.SMALL_TO_RUN, "--tank", tank.home.with_name("own"))["artifacts"]
    assert [model["digest"] for model in own] == [model["digest"] for model in made]
    assert tank.json(*fuzz)["digest"] == random_models
    results = tank.json("run", "*", "--repeat", 0, env=lavapipe("debian"))["results"]
    assert {result["status"] for result in results} == {"pass"}
