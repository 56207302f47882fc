"""Small seeded JAX programs. Each gives a function and its arguments."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np

from support import ROOT


def normal(rng, *shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def bert_weights(rng, layers, width):
    weights = {}

    def affine(name, *shape):
        weights[f"{name}.weight"] = normal(rng, *shape, scale=0.1) + (len(shape) == 1)
        weights[f"{name}.bias"] = normal(rng, shape[0], scale=0.1)

    for name, rows in {"word": 500, "position": 64, "token_type": 2}.items():
        weights[f"embeddings.{name}_embeddings.weight"] = normal(rng, rows, width)
    affine("embeddings.LayerNorm", width)
    affine("pooler.dense", width, width)
    for layer in (f"encoder.layer.{i}" for i in range(layers)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            affine(f"{layer}.attention.{part}", width, width)
        affine(f"{layer}.attention.output.LayerNorm", width)
        affine(f"{layer}.intermediate.dense", 2 * width, width)
        affine(f"{layer}.output.dense", width, 2 * width)
        affine(f"{layer}.output.LayerNorm", width)
    return weights


def bert():
    """The example's BERT, with two layers."""
    model = runpy.run_path(f"{ROOT}/examples/minilm_jax.py")["bert"]
    rng = np.random.default_rng(1)
    weights = bert_weights(rng, layers=2, width=64)
    ids, types = (rng.integers(high, size=(2, 12), dtype=np.int32) for high in (500, 2))
    mask = (np.arange(12) < [[12], [6]]).astype(np.int32)

    def forward(ids, mask, types):
        return model(weights, 2, 4, input_ids=ids, attention_mask=mask, token_type_ids=types)

    return forward, (ids, mask, types)


def conv_net():
    """Strided, dilated and depthwise convolutions, and both kinds of pooling."""
    rng = np.random.default_rng(2)
    shapes = (3, 3, 3, 8), (3, 3, 1, 8), (3, 3, 8, 16), (16, 10)
    first, depthwise, dilated, head = (normal(rng, *shape, scale=0.2) for shape in shapes)

    def conv(x, kernel, stride=1, **options):
        layout = "NHWC", "HWIO", "NHWC"
        y = jax.lax.conv_general_dilated(
            x, kernel, (stride, stride), "SAME", dimension_numbers=layout, **options
        )
        return jax.nn.relu(y)

    def forward(x):
        x = conv(conv(x, first, stride=2), depthwise, feature_group_count=8)
        x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        x = conv(x, dilated, rhs_dilation=(2, 2))
        x = jax.lax.reduce_window(x, 0.0, jax.lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") / 4
        logits = x.mean((1, 2)) @ head
        return jax.nn.log_softmax(logits), logits.argmax(-1)

    return forward, (normal(rng, 2, 24, 24, 3),)


def scan():
    """A recurrent network, whose loop has a fixed count."""
    rng = np.random.default_rng(3)
    recurrent, incoming = normal(rng, 16, 16, scale=0.3), normal(rng, 8, 16, scale=0.3)

    def step(state, x):
        state = jnp.tanh(state @ recurrent + x @ incoming)
        return state, state

    return lambda xs: jax.lax.scan(step, jnp.zeros((4, 16)), xs), (normal(rng, 6, 4, 8),)


def branches():
    """A counted loop, and a branch that depends on the data."""

    def forward(x):
        x = jax.lax.fori_loop(0, 3, lambda i, v: v * 0.5 + i, x)
        return jax.lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x)

    return forward, (normal(np.random.default_rng(4), 5, 7),)


def while_loop():
    """A loop whose count depends on the data."""

    def forward(x):
        return jax.lax.while_loop(
            lambda state: jnp.abs(state[1]).max() > 1,
            lambda state: (state[0] + 1, state[1] * 0.5 + 0.1),
            (0, x),
        )

    return forward, (normal(np.random.default_rng(4), 5, 7, scale=30),)


def scatter():
    """Updates by index, with repeated ids and ids out of range, which JAX drops."""
    rng = np.random.default_rng(5)

    def forward(x, ids, rows):
        bags = jax.ops.segment_sum(rows, ids, num_segments=6)
        marked = jax.vmap(lambda row, column: row.at[column].max(2.0))(rows, ids % 4)
        return bags, x.at[1:3, 2].set(rows[0, :2]), x.at[ids, ids % 4].mul(rows[:, 0]), marked

    return forward, (normal(rng, 6, 4), np.int32([4, 0, 4, 9, 2]), normal(rng, 5, 4))


def narrow_integers():
    """Unsigned arithmetic, which must survive MLIR's signless types, and a three-way branch."""

    def forward(x, which):
        branches = [lambda v: v // 3, lambda v: v >> 1, lambda v: jnp.maximum(v, 130)]
        return jax.lax.switch(which, branches, x), x.astype(jnp.float32), x.astype(jnp.int8) * 3

    return forward, (np.uint8([0, 7, 129, 255]), np.int32(2))
