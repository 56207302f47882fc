"""Carries, steps and decoders, as `tank import` and the family `import` are told of them."""

import json

import numpy as np
import pytest

from support.foreign import save_arrays

# (x, sum) -> (x * sum + x, sum + x)
RUNNING = """func.func @forward(%x: tensor<3xf32>, %sum: tensor<3xf32>)
    -> (tensor<3xf32>, tensor<3xf32>) {
  %product = arith.mulf %x, %sum : tensor<3xf32>
  %y = arith.addf %product, %x : tensor<3xf32>
  %next = arith.addf %sum, %x : tensor<3xf32>
  return %y, %next : tensor<3xf32>, tensor<3xf32>
}"""
ROWS = np.float32([[1, 2, 3], [4, -5, 6], [0.5, 8, -9]])
CARRY = "--carry", "output_1=input_1"


def running_steps(start=None):
    """Each step has only the tensors that it must."""
    steps, total = [], np.zeros(3, np.float32) if start is None else start
    for x in ROWS:
        steps.append(([x], [x * total + x]))
        total = total + x
    steps[0][0].extend([] if start is None else [start])
    steps[-1][1].append(total)
    return steps


def write(folder, steps):
    """Gives the words that import the steps as the case `rows`."""
    (folder / "model.mlir").write_text(RUNNING)
    for k, (inputs, goldens) in enumerate(steps):
        (step := folder / f"cases/rows/step_{k}").mkdir(parents=True)
        save_arrays(step, "input", inputs)
        save_arrays(step, "golden", goldens)
    return "import", folder / "model.mlir", "--name", "m", "--cases", folder / "cases"


def result(tank, name="m"):
    [only] = tank.json("run", name, status=None)["results"]
    return only


@pytest.mark.parametrize("start", [None, np.float32([7, 0, 0])])
def test_state_goes_from_step_to_step(tank, tmp_path, start):
    assert tank.json(*write(tmp_path, running_steps(start)), *CARRY)["warnings"] == []
    assert result(tank)["status"] == "pass"


@pytest.mark.parametrize(("step", "output"), [(1, 0), (2, 1)])
def test_each_golden_is_compared(tank, tmp_path, step, output):
    steps = running_steps()
    steps[step][1][output] += 1
    tank(*write(tmp_path, steps), "--carry", "1=1")
    assert result(tank)["status"] == "mismatch"
    assert f"step {step}: output_{output}" in result(tank)["message"]


def test_an_export_comes_back_the_same(tank, tmp_path):
    digest = tank.json(*write(tmp_path, running_steps()), *CARRY)["digest"]
    tank("export", "m", tmp_path / "out")
    report = tank.json("import", tmp_path / "out")
    assert (report["digest"], report["warnings"]) == (digest, [])
    tank("import", tmp_path / "out", "--atol", 0.125)
    assert json.dumps(tank.json("show", "m")["cases"]).count("0.125") == 4
    assert "says itself" in tank("import", tmp_path / "out", *CARRY, status=2).stderr


def test_a_spec_lists_steps(tank, tmp_path):
    write(tmp_path, running_steps())

    def files(step, kind):
        return sorted(str(p) for p in tmp_path.glob(f"cases/rows/step_{step}/{kind}_*"))

    steps = [{"inputs": files(k, "input"), "goldens": files(k, "golden")} for k in range(3)]
    spec = {"family": "import", "source": "model.mlir", "carry": "1=1", "steps": steps}
    (tmp_path / "listed.yaml").write_text(json.dumps(spec))
    tank("gen", tmp_path / "listed.yaml")
    assert result(tank, "listed")["status"] == "pass"
    assert str(tmp_path) not in json.dumps(tank.json("show", "listed")["provenance"])

    (tmp_path / "listed.yaml").write_text(json.dumps(spec | steps[0]))
    assert "either `steps`" in tank("gen", tmp_path / "listed.yaml", status=2).stderr


def unchanged(steps):
    pass


REFUSALS = {
    'no output "outptu_1"; did you mean "output_1"': (unchanged, "--carry=outptu_1=1"),
    'no input "2"': (unchanged, "--carry=1=2"),
    "only a .pt2 writes to buffers": (unchanged, "--carry=sum"),
    "two outputs are carried into input_1": (unchanged, *CARRY, "--carry=0=1"),
    "step 0: the function needs 2 inputs": (unchanged,),
    "step 1: the function needs 1 input (f32[3]), or 2 with the carried ones, but got 3": (
        lambda steps: steps[1][0].extend(ROWS[:2]),
        *CARRY,
    ),
    "step 2: the last step needs goldens for the carried": (lambda s: s[2][1].pop(), *CARRY),
    "of steps 0 and 1, only one has goldens": (lambda steps: steps[1][1].clear(), *CARRY),
    "input_1 is f32[4]": (lambda steps: steps[0][0].append(np.ones(4, np.float32)), *CARRY),
    "two inputs that are not carried": (unchanged, *CARRY, "--capacity=8"),
    "so give its capacity": (unchanged, *CARRY, "--stop-id=2"),
    "--stop-id takes a whole number": (unchanged, *CARRY, "--capacity=8", "--stop-id=eos"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_its_cause(tank, tmp_path, message):
    change, *options = REFUSALS[message]
    change(steps := running_steps())
    assert message in tank(*write(tmp_path, steps), *options, status=2).stderr
    assert tank.json("ls")["artifacts"] == []


def test_a_gap_in_the_steps_is_refused(tank, tmp_path):
    words = write(tmp_path, running_steps())
    (tmp_path / "cases/rows/step_1").rename(tmp_path / "cases/rows/step_3")
    assert "step_1 is missing" in tank(*words, *CARRY, status=2).stderr
