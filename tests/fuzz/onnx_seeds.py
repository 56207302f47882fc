"""The seeds that ONNX's package writes."""

import numpy as np
import onnx
from onnx import numpy_helper

from support import onnx_cases, onnx_nodes

MAX_BYTES = 16000


def with_constants(case):
    """All inputs but a first one of floats become initializers, so that any sample suits it."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for number, (info, x) in enumerate(zip(model.graph.input, case.data_sets[0][0], strict=True)):
        tensor = x if isinstance(x, onnx.TensorProto) else numpy_helper.from_array(np.asarray(x))
        if number or tensor.data_type != tensor.FLOAT or not tensor.dims:
            model.graph.initializer.append(tensor)
            model.graph.initializer[-1].name = info.name
    return model


def node_models():
    """One for each op and set of attributes and inputs."""
    forms = {}
    for name, case in onnx_nodes.cases().items():
        [node, *others] = case.model.graph.node
        if not others and name not in onnx_nodes.REFUSED:
            form = (node.op_type, len(node.input), *sorted(x.name for x in node.attribute))
            forms.setdefault(form, case)
    return map(with_constants, forms.values())


def models():
    own = [model for _, model in onnx_cases.all_static()]
    for model in [*own, onnx_cases.encoder(), *node_models()]:
        if model.ByteSize() <= MAX_BYTES:
            yield model
