"""Trained MiniLM-L12, written in JAX, into the tank and onto a Vulkan device."""

from collections.abc import Mapping
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import tank_zoo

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
    bias = jnp.where(attention_mask[:, None, None, :] > 0, 0.0, np.finfo(np.float32).min)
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


def main() -> None:
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    text = tokenizer.encode("Hello, World!")
    inputs = {
        "input_ids": np.array([text.ids], np.int32),
        "attention_mask": np.array([text.attention_mask], np.int32),
        "token_type_ids": np.array([text.type_ids], np.int32),
    }
    model = partial(bert, weights, 12, 12)
    tank_zoo.add_jax("minilm-jax", model, (), inputs, atol=1e-5, rtol=0)

    # JAX flattens a dictionary in the order of its sorted keys, on the way in and on the way out.
    outputs = tank_zoo.run("minilm-jax", jax.tree.leaves(inputs))
    for got, (name, expected) in zip(
        outputs, sorted(jax.jit(model)(**inputs).items()), strict=True
    ):
        np.testing.assert_allclose(got, expected, atol=1e-5, rtol=0)
        print(f"{name} {got.shape}: within {np.abs(got - expected).max():.1e} of JAX")


if __name__ == "__main__":
    main()
