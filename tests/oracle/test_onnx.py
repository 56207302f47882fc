"""Small ONNX models against ONNX Runtime, and what tank says of those that it cannot take."""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

from support import onnx_cases
from support.onnx_cases import f32, inputs_of, parse
from support.onnx_files import write_folder

MODELS = dict(onnx_cases.all_static())


def expected(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    shapeless = onnx.ModelProto.FromString(model.SerializeToString())
    for output in shapeless.graph.output:
        output.type.tensor_type.ClearField("shape")
    session = onnxruntime.InferenceSession(shapeless.SerializeToString(), options)
    return session.run(None, {x.name: y for x, y in zip(model.graph.input, inputs, strict=True)})


@pytest.fixture
def check(tank, tmp_path):
    """Imports a model with a case for each list of inputs, runs it, and returns the warnings."""

    def run(model, *cases, options=()):
        data_sets = [(inputs, expected(model, inputs)) for inputs in cases or [inputs_of(model)]]
        folder = write_folder(tmp_path / "m", model, data_sets)
        warnings = tank.json("import", folder, *options)["warnings"]
        assert [x["status"] for x in tank.json("run", "m")["results"]] == ["pass"] * len(data_sets)
        return warnings

    return run


@pytest.fixture
def refusal(tank, tmp_path):
    """Imports a model, or its bytes, and returns the error."""

    def run(model, *inputs):
        path = tmp_path / "model.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        options = []
        for number, x in enumerate(inputs):
            np.save(tmp_path / f"{number}.npy", x)
            options += ["--input", tmp_path / f"{number}.npy"]
        error = tank("import", path, "--name", "refused", *options, status=2).stderr
        assert "refused" not in tank("ls").stdout
        return error

    return run


def exported(tank, tmp_path):
    tank("export", "m", tmp_path / "out")
    return (tmp_path / "out/model.mlir").read_text()


def integer_products(ir):
    return re.findall(r"ins\(.*xi8>, .*xi8>\)\s+outs\(.*xi32>\)", ir)


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_onnx_runtime(tank, tmp_path, check, name):
    assert check(MODELS[name]) == []
    if name.startswith("integer_products"):
        assert integer_products(exported(tank, tmp_path))
    if name.startswith("narrow_weights"):
        [result] = tank.json("run", "m")["results"]
        assert result["dispatches"] == 1 and result["device_bytes"] < 256 * 64 * 2


class Samples(quantization.CalibrationDataReader):
    def __init__(self, *samples):
        self.left = iter(samples)

    def get_next(self):
        return next(self.left, None)


@pytest.mark.parametrize(
    "style, op", [("QDQ", "DequantizeLinear"), ("QOperator", "QGemm"), ("dynamic", "ConvInteger")]
)
def test_what_onnx_runtimes_quantizer_writes(tank, tmp_path, check, style, op):
    """The levels are equal, so the outputs differ only by the rounding of floats."""
    onnx.save(onnx_cases.classifier(), path := tmp_path / "classifier.onnx")
    # With weights of all 8 bits, ONNX Runtime's own sums saturate on some processors.
    options = {"weight_type": quantization.QuantType.QInt8, "reduce_range": True}
    if style == "dynamic":
        quantization.quantize_dynamic(path, path, **options)
    else:
        options |= {"activation_type": quantization.QuantType.QUInt8, "per_channel": True}
        samples = Samples({"x": f32(2, 4, 8, 8)})
        quantization.quantize_static(
            path, path, samples, quantization.QuantFormat[style], **options
        )
    model = onnx.load(path)
    assert op in {node.op_type for node in model.graph.node}
    assert check(model, options=["--atol", 1e-5, "--rtol", 1e-5]) == []
    assert len(integer_products(exported(tank, tmp_path))) >= 3


@pytest.mark.parametrize("is_external", [False, True])
def test_a_transposed_weight_is_the_same_to_each_reader(tank, tmp_path, is_external):
    model = parse(
        """g (float[3,150] x, int64[4] i) => (float[] y, float[] z) {
          y = MatMul(x, w)
          z = Gather(w, i)
        }""",
        w=f32(150, 130),
    )
    inputs = inputs_of(model)
    folder = write_folder(tmp_path / "m", model, [(inputs, expected(model, inputs))])
    onnx.save(model, folder / "model.onnx", save_as_external_data=is_external)
    assert tank.json("import", folder)["warnings"] == []
    tank("run", "m")
    assert '<130x150xf32> loc("w.transposed")' in exported(tank, tmp_path)


def test_an_if_on_the_data_can_go_either_way(check):
    assert check(MODELS["control_flow-1"], [np.abs(f32(3, 4))], [-np.abs(f32(3, 4))]) == []


# ---- Sizes


def test_named_sizes_stay_dynamic_and_tied_within_their_bounds(tank, tmp_path, check):
    model = onnx_cases.encoder()
    sizes = [(2, 5), (1, 1), (3, 16)]
    assert check(model, *(inputs_of(model, batch=b, length=n) for b, n in sizes)) == []

    def error(second):
        first = inputs_of(model, batch=2, length=5)
        folder = write_folder(tmp_path / "bad", model, [(first, []), (second, [])])
        return tank("import", folder, status=2).stderr

    ids, mask = inputs_of(model, batch=2, length=5)
    assert "takes at most 16" in error(inputs_of(model, batch=2, length=17))
    assert "disagree on batch" in error([ids, mask[:1]])
    assert "table has 30 rows" in error([ids + 29, mask])


def test_sizes_of_different_names_are_tied_if_they_must_be(check):
    model = parse("g (float[a,b] x, float[c,d] y) => (float[] z) { z = Add(x, y) }")
    cases = [inputs_of(model, a=n, b=3 * n, c=n, d=3 * n) for n in (2, 3)]
    assert check(model, *cases) == [
        "the dynamic size c is taken to be a",
        "the dynamic size d is taken to be b",
    ]


def test_a_size_that_cannot_stay_dynamic_is_fixed_alone(check):
    model = parse(
        "g (float[time,batch,4] x) => (float[] y) { [layer] y = RNN<hidden_size=2>(x, w, r) }",
        w=f32(1, 2, 4),
        r=f32(1, 2, 2),
    )
    [warning] = check(model, *(inputs_of(model, time=3, batch=n) for n in (2, 5)))
    assert warning.startswith("the dynamic size time is fixed at 3, since RNN: layer:")


def test_only_an_input_that_decides_a_shape_is_fixed(check, refusal):
    model = parse(
        """g (float[2,6] x, int64[2] shape, float low) => (float[] z) {
          y = Reshape(x, shape)
          z = Clip(y, low)
        }"""
    )
    [warning] = check(model, *([f32(2, 6), np.int64([3, -1]), np.array(k, "f4")] for k in (0, 1)))
    assert "shape is fixed at [3, -1]" in warning
    assert "--input" in refusal(model)


# ---- Names


def test_names_reach_the_ir_and_the_profile(tank, tmp_path, check):
    model = parse(
        "g (float[8,16] x) => (float[] z) { y = MatMul(x, w)  z = Relu(y) }", w=f32(16, 8)
    )
    model.graph.node[0].name = '/encoder/layer.0/"dense"'
    model.graph.node[1].name = "node_relu"
    scopes = "['', 'head', 'head.act', 'relu']"
    model.graph.node[1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    check(model)
    ir = exported(tank, tmp_path)
    assert r'loc("/encoder/layer.0/\22dense\22.matmul")' in ir and "head.act.node_relu.relu" in ir
    assert "/encoder/layer.0/" in json.dumps(tank.json("run", "m", "--profile"))


# ---- Refusals


def test_all_missing_ops_are_named_at_once(refusal):
    model = parse(
        """g (float[2] x, bool c) => (float[] z) {
          a = Bernoulli(x)
          b = com.microsoft.Odd(a)
          z = If(c) <then_branch = t () => (float[] p) { p = Bernoulli(b) },
                     else_branch = e () => (float[] q) { q = local.Noise(b) }>
        }
        <domain: "local", opset_import: ["": 17]> Noise (a) => (b) { b = RandomNormalLike(a) }"""
    )
    assert (
        "3 ops that tank does not support: Bernoulli of opset 21 (2 nodes), "
        "com.microsoft.Odd of opset 1 (1 node), RandomNormalLike of opset 17 (1 node)"
    ) in refusal(model)


def unary(body, opset=21, **weights):
    return parse(f"g (float[2,3] x) => (float[] y) {{ {body} }}", opset, **weights)


def calling(functions):
    head = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    text = "".join(f"{head} {name} (a) => (c) {{ {body} }}" for name, body in functions.items())
    return parse("g (float[2,3] x) => (float[] y) { y = local.F0(x) }" + text)


ENDLESS = "y = Loop(, , x) <body = b (int64 i, bool c, float[] s) => (bool c, float[] s) {}>"
DOUBLING = {f"F{k}": f"b = local.F{k + 1}(a)  c = local.F{k + 1}(b)" for k in range(30)}
REFUSALS = {
    "supports opsets 7 to 29": unary("y = Relu(x)", 6),
    "it is of opset 30": unary("y = Relu(x)", 30),
    "Relu: y: tank does not support its attribute slope": unary("y = Relu<slope=1>(x)"),
    "its attribute alpha has the wrong type": unary("y = Elu<alpha=1>(x)"),
    "it reads z, which nothing before it defines": unary("y = Relu(z)"),
    "must have one type": unary("y = Add(x, n)", n=1),
    "does not support the type float8e4m3fn": unary("h = Cast<to=17>(x)  y = Cast<to=1>(h)"),
    "f32[2,3] cannot be reshaped to f32[4]": unary("y = Reshape(x, s)", s=[4]),
    "f32[2,3] has no position 2": unary("y = Gather(x, n)", n=2),
    "declared as f32, but is bool[2,3]": unary("y = IsNaN(x)"),
    "training mode": unary("y = Dropout(x, , t)", t=True),
    "over the limit of 1048576 times": unary(ENDLESS),
    "uses names over the limit": calling({**DOUBLING, "F30": "c = Identity(a)"}),
    "deeper than the limit of 32": calling({"F0": "c = local.F0(a)"}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_its_cause(refusal, message):
    assert message in refusal(REFUSALS[message], f32(2, 3))


def test_a_file_that_is_cut_anywhere_is_refused(refusal):
    data = unary("y = Add(x, w)", w=f32(2, 3)).SerializeToString()
    opsets = data.rindex(b"\x42\x04\x0a\x00")
    for size in [*range(1, opsets, 9), opsets]:
        assert "cut short" in refusal(data[:size])


def test_a_tensor_must_have_all_its_elements(refusal):
    model = unary("y = Add(x, w)", w=f32(2, 3))
    model.graph.initializer[0].dims[0] = 1 << 30
    assert "w: it needs 12884901888 bytes, but has 24" in refusal(model)


def test_empty_messages_cannot_fill_the_memory(refusal):
    nodes = b"\x0a\x00" * (1 << 22)
    assert "over the limit of 256 MiB" in refusal(b"\x08\x08\x3a\x80\x80\x80\x04" + nodes)


# ---- External data


def with_external_data(folder, **entries):
    """A model whose weight lies at an odd offset of data/w.bin."""
    model = unary("y = MatMul(x, w)", w=f32(3, 40))
    weight = model.graph.initializer[0]
    (folder / "data").mkdir(exist_ok=True)
    (folder / "data/w.bin").write_bytes(b"odd" + weight.raw_data)
    weight.ClearField("raw_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": "data/w.bin", "offset": "3", **entries}.items():
        weight.external_data.add(key=key, value=value)
    return model


def test_external_data_is_read(tank, tmp_path):
    folder = write_folder(
        tmp_path / "m", onnx.ModelProto(), [([f32(2, 3)], [f32(2, 3) @ f32(3, 40)])]
    )
    (folder / "model.onnx").write_bytes(with_external_data(folder).SerializeToString())
    assert tank.json("import", folder)["warnings"] == []
    tank("run", "m")


@pytest.mark.parametrize(
    "entries, message",
    [
        ({"location": "gone.bin"}, "gone.bin is missing"),
        ({"location": "data/../../outside.bin"}, "leaves the model's folder"),
        ({"location": "link.bin"}, "leaves the model's folder through a symbolic link"),
        ({"location": "pointer.bin"}, "Git LFS pointer"),
        ({"offset": "4"}, "is cut short"),
        ({"offset": "-1"}, 'the offset of its external data is "-1"'),
        ({"length": "12"}, "it needs 480 bytes"),
    ],
)
def test_external_data_is_checked(tmp_path, tmp_path_factory, refusal, entries, message):
    (outside := tmp_path_factory.mktemp("outside") / "w.bin").write_bytes(bytes(500))
    (tmp_path / "link.bin").symlink_to(outside)
    (tmp_path / "pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert message in refusal(with_external_data(tmp_path, **entries))
