"""Arrays as NumPy really saves them are stored, exported, and read by NumPy as the same."""

import numpy as np

VALUES = np.arange(24).reshape(2, 3, 4) - 7
TYPES = {"f4": "f32", "f2": "f16", "i8": "i64", "i2": "i16", "b1": "i1"}
SAVED = [
    (VALUES.astype("<f4").T, (1, 0)),
    (VALUES.astype(">i8"), (2, 0)),
    (VALUES.astype(">f2").T, (3, 0)),
    (VALUES > 0, (1, 0)),
    (np.array(5, ">i2"), (1, 0)),
    (np.zeros((0, 3), "f4"), (1, 0)),
]


def test_every_form_of_npy(tank, tmp_path):
    types, options = [], []
    for k, (array, version) in enumerate(SAVED):
        with open(tmp_path / f"{k}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
        types.append(f"tensor<{'x'.join([*map(str, array.shape), TYPES[array.dtype.str[1:]]])}>")
        options += ["--input", tmp_path / f"{k}.npy"]
    names = [f"%a{k}" for k in range(len(SAVED))]
    arguments = ", ".join(map(": ".join, zip(names, types, strict=True)))
    model, out = tmp_path / "identity.mlir", tmp_path / "out"
    model.write_text(
        f"func.func @f({arguments}) -> ({', '.join(types)}) "
        f"{{ return {', '.join(names)} : {', '.join(types)} }}"
    )
    tank("import", model, "--name", "identity", *options)
    tank("export", "identity", out)
    for k, (array, _) in enumerate(SAVED):
        (path,) = out.glob(f"cases/*/input_{k}.npy")
        expected = array.astype(array.dtype.newbyteorder("<"))
        np.testing.assert_array_equal(np.load(path), expected, strict=True)
