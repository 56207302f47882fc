"""Trained MiniLM-L12, written in JAX, on "Hello, World!".

python examples/minilm_jax.py && tank run minilm-jax
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

REPOSITORY = "sentence-transformers/all-MiniLM-L12-v2"


def bert(
    weights: Mapping[str, np.ndarray],
    layers: int,
    heads: int,
    *,
    input_ids: jax.Array,
    attention_mask: jax.Array,
    token_type_ids: jax.Array,
) -> dict[str, jax.Array]:
    def dense(name: str, x: jax.Array) -> jax.Array:
        return jnp.matmul(x, weights[f"{name}.weight"].T) + weights[f"{name}.bias"]

    def norm(name: str, x: jax.Array) -> jax.Array:
        scaled = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-12)
        return scaled * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def embed(name: str, ids: jax.Array) -> jax.Array:
        return jnp.asarray(weights[f"embeddings.{name}_embeddings.weight"])[ids]

    batch, length = input_ids.shape
    x = embed("word", input_ids) + embed("token_type", token_type_ids)
    x = norm("embeddings", x + embed("position", jnp.arange(length)))
    bias = jnp.where(attention_mask[:, None, None, :] > 0, 0.0, jnp.finfo(jnp.float32).min)
    for layer in (f"encoder.layer.{i}" for i in range(layers)):
        q, k, v = (
            dense(f"{layer}.attention.self.{part}", x).reshape(batch, length, heads, -1)
            for part in ("query", "key", "value")
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5 + bias
        mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(x.shape)
        x = norm(f"{layer}.attention.output", x + dense(f"{layer}.attention.output.dense", mixed))
        wide = jax.nn.gelu(dense(f"{layer}.intermediate.dense", x), approximate=False)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", wide))
    return {"last_hidden_state": x, "pooler_output": jnp.tanh(dense("pooler.dense", x[:, 0]))}
