"""The members of .pt2 archives that PyTorch would not write."""


def tensor(name):
    return {"as_tensor": {"name": name}}


def node(target, result, /, **arguments):
    """An argument is an integer, or as the archive has it."""
    inputs = [
        {"name": name, "arg": {"as_int": value} if isinstance(value, int) else value}
        for name, value in arguments.items()
    ]
    prefix = "torch.ops." if target.startswith(("aten.", "higher_order.")) else ""
    return {"target": prefix + target, "inputs": inputs, "outputs": [tensor(result)]}


def declared(sizes):
    """An f32 view that repeats one element."""
    zero = {"as_int": 0}
    return {"dtype": 7, "storage_offset": zero, "sizes": sizes, "strides": [zero] * len(sizes)}


def program(nodes=(), samples=b"", weight_shape=(), dynamic_length=None):
    """It takes `x`, a scalar or a vector of dynamic length, and returns its last result."""
    length = {"expr_str": "Symbol('s', integer=True)", "hint": {"as_int": dynamic_length}}
    graph = {
        "nodes": nodes,
        "outputs": nodes[-1]["outputs"] if nodes else [tensor("x")],
        "tensor_values": {"x": declared([{"as_expr": length}] if dynamic_length else [])},
    }
    signature = {
        "input_specs": [
            {"parameter": {"arg": {"name": "w"}, "parameter_name": "w"}},
            {"user_input": {"arg": tensor("x")}},
        ],
        "output_specs": [{"user_output": {}}],
    }
    weight = {"path_name": "w", "tensor_meta": declared([{"as_int": n} for n in weight_shape])}
    return {
        "a/models/model.json": {
            "schema_version": {"major": 8},
            "graph_module": {"graph": graph, "signature": signature},
        },
        "a/data/weights/model_weights_config.json": {"config": {"w": weight}},
        "a/data/weights/w": bytes(4),
        "a/data/constants/model_constants_config.json": {},
        "a/data/sample_inputs/model.pt": samples,
    }
