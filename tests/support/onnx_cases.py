"""Small ONNX models, in ONNX's text syntax, for what its own node tests leave out."""

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto, helper, numpy_helper


def parse(text, opset=21, **weights):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
    model = onnx.parser.parse_model(header + text)
    for name, value in weights.items():
        is_proto = isinstance(value, TensorProto)
        tensor = model.graph.initializer.add()
        tensor.CopyFrom(value if is_proto else numpy_helper.from_array(np.asarray(value)))
        tensor.name = name
    return model


def seeded(dtype, *shape, low=0, high=None):
    rng = np.random.default_rng(shape)
    if np.issubdtype(dtype, np.floating):
        return rng.standard_normal(shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(*((low, high) if high else (limits.min, limits.max + 1)), shape, dtype)


def f32(*shape):
    return seeded(np.float32, *shape)


def scales(*shape):
    return np.asarray(0.01 + np.abs(f32(*shape)) / 50, np.float32)


def nibbles(signed, *shape):
    values = seeded(np.int8, *shape, low=-8 * signed, high=16 - 8 * signed)
    kind = TensorProto.INT4 if signed else TensorProto.UINT4
    return helper.make_tensor("", kind, shape, values.ravel())


def inputs_of(model, **sizes):
    """Seeded ones. Integers of 32 and 64 bits are from 0 to 2."""

    def one(value):
        tensor = value.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shape = [sizes[d.dim_param] if d.dim_param else d.dim_value for d in tensor.shape.dim]
        return np.asarray(seeded(dtype, *shape, high=3 if dtype.itemsize > 2 else None))

    return [one(value) for value in model.graph.input]


def old_opsets():
    """Forms that later opsets replaced."""
    yield parse(
        """g (float[2,3,4,5] x) => (float[] a, float[] b, float[] c, float[] d, float[] e,
                                    int64[] i, float[] f, float[] h, float[] j, float[] k) {
          a = Softmax(x)
          b = LogSoftmax<axis=2>(x)
          c = Slice<starts=[1,-3], ends=[1000,-1], axes=[1,3]>(x)
          d = Pad<pads=[0,0,1,2,0,0,0,1], value=1.5>(x)
          e, i = TopK<k=2, axis=2>(x)
          f = Clip<min=-0.5>(x)
          h = Upsample<scales=[1.0,1.0,2.0,1.5], mode="linear">(x)
          j = ReduceSum<axes=[1,-1], keepdims=0>(x)
          p, q = Split<split=[1,2], axis=1>(x)
          r = Squeeze<axes=[1]>(p)
          k = Unsqueeze<axes=[0,4]>(r)
        }""",
        7,
    )
    yield parse(
        """g (float[1,2,4,5] x) => (float[] a, float[] b, float[] c, float[] d) {
          d = Resize(x, down)
          a = Resize(x, up)
          b = Resize<mode="linear">(x, up)
          c = Hardmax<axis=2>(x)
        }""",
        10,
        down=np.float32([1, 1, 0.6, 0.6]),
        up=np.float32([1, 1, 1.5, 3]),
    )
    yield parse(
        "g (float[2,4,3] x) => (float[] y) { y = GroupNormalization<num_groups=2>(x, w, b) }",
        21,
        w=f32(4),
        b=scales(4),
    )


def options():
    """What exporters write, though no node test has it."""
    yield parse(
        """g (float[2,4,7,6] x) => (float[] a, int64[] i, float[] b, float[] c, float[] d) {
          a, i = MaxPool<kernel_shape=[3,2], strides=[2,2], ceil_mode=1>(x)
          b = AveragePool<kernel_shape=[2,2], dilations=[2,3], pads=[1,1,1,1]>(x)
          c = Conv<group=2, strides=[2,1], auto_pad="SAME_UPPER">(x, w)
          d = ConvTranspose<group=2, strides=[2,3], auto_pad="SAME_LOWER">(x, w)
        }""",
        w=f32(4, 2, 3, 4),
    )
    yield parse(
        """g (float[5,3,4] x) => (float[] y, float[] h, float[] c, float[] z, float[] k) {
          y, h, c = LSTM<hidden_size=2, direction="bidirectional">(x, w, r, b, n, , , p)
          z, k = GRU<hidden_size=2, direction="reverse", linear_before_reset=1>(x, u, v, d, n)
        }""",
        **{"w": f32(2, 8, 4), "r": f32(2, 8, 2), "b": f32(2, 16), "p": f32(2, 6)},
        **{"u": f32(1, 6, 4), "v": f32(1, 6, 2), "d": f32(1, 12), "n": np.int32([5, 2, 3])},
    )
    yield parse(
        """g (float[2,7] x) => (float[] y, int64 n) {
          s = SplitToSequence<axis=1>(x, three)
          last = SequenceAt(s, minus)
          t = SequenceErase(s)
          u = SequenceInsert(t, last, zero)
          y = ConcatFromSequence<axis=-1>(u)
          n = SequenceLength(t)
        }""",
        three=3,
        minus=-1,
        zero=0,
    )


def control_flow():
    yield parse(
        """g (float[3,4] x) => (float[] y, float[] z) {
          y = local.Twice<slope=0.5>(x)
          z = local.Leak(x)
        }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Twice <slope> (a) => (c) { b = local.Leak<alpha: float = @slope>(a)  c = local.Leak(b, a) }
        <domain: "local", opset_import: ["": 21]>
        Leak <alpha: float = 0.25> (a, top) => (c) {
          b = LeakyRelu<alpha: float = @alpha>(a)
          m = Constant<value_float=0.3>()
          c = Clip(b, , m)
        }"""
    )
    yield parse(
        """g (float[3,4] x) => (float[] y) {
          sum = ReduceSum<keepdims=0>(x)
          positive = Greater(sum, zero)
          y = If(positive) <then_branch = t () => (float[] a) { a = Sin(x) },
                            else_branch = e () => (float[] b) { b = Cos(x) }>
        }""",
        zero=np.float32(0),
    )
    yield parse(
        """g (float[5,4] x) => (float[] y, float[] all, float[] z, float[] sums) {
          n = Shape<end=1>(x)
          y, all = Loop(n, yes, start) <body = b (int64 i, bool c, float[4] s)
              => (bool more, float[4] t, float[4] u) {
            row = Gather(x, i)
            t = Add(s, row)
            u = Mul(t, row)
            more = Less(i, three)
          }>
          z, sums = Scan(first, x) <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1],
              scan_input_directions=[1], scan_output_directions=[1],
              body = c (float[5] p, float[5] q) => (float[5] v, float[5] w) {
            v = Add(p, q)
            w = Tanh(v)
          }>
        }""",
        yes=True,
        three=3,
        start=f32(4),
        first=f32(5),
    )


def integer_products():
    """Each must reach a product of 8-bit integers."""
    yield parse(
        """g (uint8[2,8,64] x) => (int32[] y) { y = MatMulInteger(x, w, x0, w0) }""",
        w=seeded(np.uint8, 64, 32),  # With int8, ONNX Runtime saturates on some processors.
        x0=np.uint8(119),
        w0=seeded(np.uint8, 32),
    )
    yield parse(
        """g (uint8[2,4,7,6] x) => (int32[] y) {
          y = ConvInteger<group=2, pads=[1,0,2,1], strides=[1,2]>(x, w, x0, w0)
        }""",
        w=seeded(np.uint8, 6, 2, 3, 3),
        x0=np.uint8(100),
        w0=np.uint8(131),
    )
    yield parse(
        """g (uint8[8,64] x) => (float[] y) {
          a = DequantizeLinear(x, s, x0)
          b = DequantizeLinear<axis=0>(w, t, w0)
          y = Gemm<transB=1>(a, b, bias)
        }""",
        **{"s": scales(), "x0": np.uint8(90), "bias": f32(32)},
        **{"w": seeded(np.int8, 32, 64), "t": scales(32), "w0": seeded(np.int8, 32)},
    )
    yield parse(
        """g (int8[1,8,6,6] x) => (float[] y) {
          a = DequantizeLinear(x, s, x0)
          b = DequantizeLinear<axis=0>(w, t)
          y = Conv<pads=[1,1,1,1]>(a, b, bias)
        }""",
        **{"s": scales(), "x0": np.int8(-20), "bias": f32(16)},
        **{"w": seeded(np.int8, 16, 8, 3, 3), "t": scales(16)},
    )


def narrow_weights(rows=4, depth=256, width=64):
    """Each multiplies floats by a matrix that must stay narrow."""
    head = f"g (float[{rows},{depth}] x) => (float[] y)"
    for bits, zeros in [(4, None), (4, np.uint8), (4, np.float32), (8, np.uint8), (2, None)]:
        blocks = depth // 32
        weights = {"w": seeded(np.uint8, width, blocks, 4 * bits), "s": scales(width * blocks)}
        if zeros:
            count = blocks * bits // 8 if zeros == np.uint8 else blocks
            weights["z"] = seeded(zeros, width * count)
        sizes = f"K={depth}, N={width}, bits={bits}, block_size=32"
        body = f"y = com.microsoft.MatMulNBits<{sizes}>(x, {', '.join(weights)})"
        yield parse(f"{head} {{ {body} }}", **weights)
    for signed in (False, True):
        yield parse(
            f"{head} {{ b = DequantizeLinear<axis=0, block_size=32>(w, s, z)  y = MatMul(x, b) }}",
            w=nibbles(signed, depth, width),
            s=scales(depth // 32, width),
            z=nibbles(signed, depth // 32, width),
        )
    yield parse(
        f"{head} {{ b = DequantizeLinear(w, s)  y = MatMul(x, b) }}",
        w=seeded(np.int8, depth, width),
        s=scales(width),
    )


def classifier():
    """For ONNX Runtime's own quantizer to work on."""
    return parse(
        """g (float[2,4,8,8] x) => (float[2,6] y) {
          a = Conv<pads=[1,1,1,1]>(x, w, b)
          c = LeakyRelu<alpha=0.1>(a)
          d = Add(c, x)
          e = Sigmoid(d)
          f = Mul(d, e)
          h = GlobalAveragePool(f)
          i = Flatten(h)
          j = Gemm<transB=1>(i, u, k)
          y = MatMul(j, v)
        }""",
        **{"w": f32(4, 4, 3, 3) / 6, "b": f32(4), "u": f32(5, 4), "k": f32(5), "v": f32(5, 6)},
    )


def encoder():
    """The shape arithmetic that exporters write, with a table of 16 positions."""
    return parse(
        """g (int64[batch,length] ids, float[batch,length] mask) => (float[] y, float[] last) {
          shape = Shape(ids)
          length = Gather(shape, one)
          rows = Slice(positions, zero, length)
          words = Gather(table, ids)
          x = Add(words, rows)
          split = Concat<axis=0>(shape, heads)
          parts = Reshape(x, split)
          steps = Squeeze(length)
          count = Range(first, steps, step)
          weights = CastLike(count, mask)
          both = Mul(weights, mask)
          column = Unsqueeze(both, ends)
          y = Mul(parts, column)
          last = Slice(x, back, least, one, back)
        }""",
        **{"zero": [0], "one": [1], "back": [-1], "least": [-(2**63)], "heads": [2, -1]},
        **{"first": 0, "step": 1, "ends": [2, 3], "positions": f32(16, 8), "table": f32(30, 8)},
    )


def all_static():
    for group in (old_opsets, options, control_flow, integer_products, narrow_weights):
        for number, model in enumerate(group()):
            yield f"{group.__name__}-{number}", model
