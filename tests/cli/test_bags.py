"""Embedding bags at the edges where compilers have gone wrong, on reference and device."""

import numpy as np
import pytest

from support import LAVAPIPES, lavapipe, zoo

W = [[1, -1], [2, -2], [4, -4], [8, -8]]
NAN = float("nan")
FIRST_TWO = [[1, -1], [2, -2]]

# The spec's keys, the inputs in order, and the right answer.
ROWS = [
    ({"mode": "max"}, [[0], [0]], [[1, -1]]),
    ({}, [[0, 1], [0, 1]], FIRST_TWO),
    *(({"mode": mode}, [[0], [0, 0]], [[0, 0], [1, -1]]) for mode in ("sum", "mean", "max")),
    ({"weighted": True}, [[0], [0, 0], [2]], [[0, 0], [2, -2]]),
    *(
        ({"mode": "mean", "padding_idx": padding}, [[0, 3, 1, 3], [0, 3]], [[1.5, -1.5], [0, 0]])
        for padding in (3, -1)
    ),
    ({"mode": "max", "padding_idx": 0}, [[0, 1, 0], [0, 2]], [[2, -2], [0, 0]]),
    ({"weighted": True, "padding_idx": 0}, [[0, 1], [0], [NAN, 3]], [[6, -6]]),
    ({"offsets": "none"}, [[[0], [1]]], FIRST_TWO),
    ({"offsets": "include_last"}, [[0, 1], [0, 1, 2]], FIRST_TWO),
    ({}, [[], [0, 0]], [[0, 0], [0, 0]]),
    ({}, [[], []], np.zeros((0, 2))),
    *(
        ({"ids_dtype": ids, "offsets_dtype": offsets}, [[0, 1], [0, 1]], FIRST_TWO)
        for ids, offsets in [("i32", "i32"), ("i32", "i64"), ("i64", "i32")]
    ),
    ({"family": "embedding", "padding_idx": 3}, [[[3, 0]]], [[[8, -8], [1, -1]]]),
]


def write_spec(folder, name, keys, inputs):
    keys = {"family": "embedding-bag", "rows": 4, "dim": 2, "weights": {"weight": W}, **keys}
    output = "embeddings" if keys["family"] == "embedding" else "pooled"
    inputs = dict(zip(["ids", "offsets", "per_sample_weights"], inputs, strict=False))
    return zoo.write_spec(folder, name, **keys, constant_outputs=output, cases={"inputs": inputs})


@pytest.fixture
def edge_cases(tank, tmp_path):
    """Each row's model, stored, and its right answer."""
    specs = [write_spec(tmp_path, f"row-{k}", *row[:2]) for k, row in enumerate(ROWS)]
    ids = [0, 16383, 16384, 30521]
    large = {"rows": 30522, "dim": 384, "weights": None}
    tank("gen", *specs, write_spec(tmp_path, "large", large, [ids, [0, 1, 2, 3]]))
    table = zoo.Exported(tank, "large", tmp_path / "table").weights["weight"]
    return {f"row-{k}": np.float32(row[2]) for k, row in enumerate(ROWS)} | {"large": table[ids]}


def test_the_reference_gives_the_right_answers(tank, tmp_path, edge_cases):
    for name, answer in edge_cases.items():
        [golden] = zoo.Exported(tank, name, tmp_path / name).cases[0].goldens
        np.testing.assert_array_equal(golden, answer, err_msg=name, strict=True)


@pytest.mark.parametrize("driver", LAVAPIPES)
def test_the_device_gives_the_right_answers(tank, edge_cases, driver):
    results = tank.json("run", "*", "--repeat", 0, env=lavapipe(driver))["results"]
    errors = {result["model"]: (result["status"], result["max_abs_error"]) for result in results}
    assert errors == dict.fromkeys(edge_cases, ("pass", 0))


REFUSALS = [
    ({}, [[0, -1], [0]], "ids[1] is -1, but weight has 4 rows (0 to 3)"),
    ({}, [[4], [0]], "ids[0] is 4, but weight has 4 rows (0 to 3)"),
    ({"family": "embedding"}, [[[0, 4]]], "ids[0][1] is 4, but weight has 4 rows (0 to 3)"),
    ({"family": "embedding"}, [[[-1]]], "ids[0][0] is -1, but weight has 4 rows (0 to 3)"),
    ({"qr": "add", "weights": None}, [[4], [0]], "ids[0] is 4, but must be from 0 to 3"),
    ({}, [[0, 1], [1]], "offsets[0] is 1, but the first offset must be 0"),
    ({}, [[0, 1], [0, 2, 1]], "offsets[2] is 1, but offsets must not decrease"),
    ({}, [[0, 1], [0, 3]], "offsets[1] is 3, but ids has only 2 elements"),
    ({"offsets": "include_last"}, [[0, 1], [0, 1]], "the closing offset must be 2"),
]


@pytest.mark.parametrize(("keys", "inputs", "message"), REFUSALS)
def test_bad_ids_and_offsets_are_refused(tank, tmp_path, keys, inputs, message):
    assert message in tank("gen", write_spec(tmp_path, "bad", keys, inputs), status=2).stderr

    good = {1: [[[0]]], 2: [[], [0]]}[len(inputs)]
    tank("gen", write_spec(tmp_path, "good", keys, good))
    options = []
    for k, values in enumerate(inputs):
        np.save(tmp_path / f"{k}.npy", np.int64(values))
        options += ["--input", tmp_path / f"{k}.npy"]
    assert message in tank("run", "good", *options, status=2).stderr
