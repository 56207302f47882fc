"""ONNX models as files and folders."""

import shutil

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'


def save_external(path, weight):
    """x * weight, with the weight's six floats beside it in "<path>_data"."""
    model = onnx.parser.parse_model(f"{HEADER} g (float[6] x) => (float[6] y) {{ y = Mul(x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    path.parent.mkdir(exist_ok=True)
    onnx.save(
        model, path, save_as_external_data=True, location=f"{path.name}_data", size_threshold=0
    )


def write_folder(folder, model, data_sets):
    """In ONNX's test layout. A data set is a list of inputs and a list of outputs."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for number, data_set in enumerate(data_sets):
        (inner := folder / f"test_data_set_{number}").mkdir()
        for kind, tensors in zip(("input", "output"), data_set, strict=True):
            for index, x in enumerate(tensors):
                proto = x if isinstance(x, TensorProto) else numpy_helper.from_array(np.asarray(x))
                onnx.save_tensor(proto, inner / f"{kind}_{index}.pb")
    return folder
