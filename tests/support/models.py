"""The smallest model that a faulty square root breaks."""

import numpy as np

ROOTS = """func.func @forward(%x: tensor<8xf32>) -> tensor<8xf32> {{
  %empty = tensor.empty() : tensor<8xf32>
  %y = linalg.map {{ math.sqrt }} ins(%x : tensor<8xf32>) outs(%empty : tensor<8xf32>) loc("{}")
  return %y : tensor<8xf32>
}}
"""


def write_roots(folder, op_name="root"):
    """Writes model.mlir, x.npy and y.npy."""
    escaped = "".join(f"\\{byte:02x}" for byte in op_name.encode())
    (folder / "model.mlir").write_text(ROOTS.format(escaped))
    x = np.linspace(0.5, 9.5, 8, dtype=np.float32)
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", np.sqrt(x))


def add_roots(tank, folder, op_name="root"):
    """Imports it as "roots"."""
    write_roots(folder, op_name)
    arrays = "--input", folder / "x.npy", "--golden", folder / "y.npy"
    tank("import", folder / "model.mlir", "--name", "roots", *arrays)
