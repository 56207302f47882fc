"""Ops that other compilers have got wrong, from PyTorch through the reference to the device."""

import numpy as np
import pytest

from support import LAVAPIPES, lavapipe, zoo

INF, NAN = float("inf"), float("nan")
INPUTS = {
    "w": np.float32([[1, -1], [2, -2], [4, -4], [8, -8]]),
    "last": np.int64([-1]),
    "column": np.int64([[0], [1]]),
    "a": np.int64([-7, 7, -6]),
    "b": np.int64([3, -3, 3]),
    "x": np.float32([1.5, -2]),
    "far": np.float32([-14, 21]),
    "hidden": np.float32([-INF, -INF]),
    "sees": np.bool_([[0, 0, 0, 0], [0, 0, 1, 0]]),
}
ANSWERS = {
    "w[last]": [[8, -8]],
    "w.select(0, -1)": [8, -8],
    "F.embedding_bag(column, w, mode='sum')": [[1, -1], [2, -2]],
    "F.embedding_bag(column, w, mode='sum', include_last_offset=True)": [[1, -1], [2, -2]],
    "a % b": [2, -2, 0],
    "a // b": [-3, -3, -2],
    "x % -1.0": [-0.5, 0],
    "x ** 3": [3.375, -8],
    "F.gelu(far, approximate='tanh')": [0, 21],
    "F.scaled_dot_product_attention(w[None, :2], w[None], w[None], sees)": [[[0, 0], [4, -4]]],
    "hidden.softmax(0)": [NAN, NAN],
}


@pytest.mark.parametrize("driver", LAVAPIPES)
def test_reference_and_device_give_the_known_answers(tank, tmp_path, driver):
    import torch

    class Model(torch.nn.Module):
        def forward(self, *inputs):
            names = {"F": torch.nn.functional, **dict(zip(INPUTS, inputs, strict=True))}
            return [eval(expression, names) for expression in ANSWERS]

    program = torch.export.export(Model(), tuple(map(torch.from_numpy, INPUTS.values())))
    torch.export.save(program, tmp_path / "known.pt2")
    tank("import", tmp_path / "known.pt2", "--name", "known")
    goldens = zoo.Exported(tank, "known", tmp_path / "known").cases[0].goldens
    for (expression, answer), golden in zip(ANSWERS.items(), goldens, strict=True):
        np.testing.assert_array_equal(golden, answer, err_msg=expression)
    tank("run", "known", env=lavapipe(driver))
