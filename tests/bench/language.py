"""SmolLM2-135M on lavapipe 26, beside llama.cpp's Vulkan back end on the same driver.

MODELS may name some of the forms, such as `q4`, and `capacity` for the last table.
"""

import functools
import os

import numpy as np

from bench import _llama_cpp
from bench._figures import alternate, megabytes, print_table, ratio, spread
from bench._runners import CACHE, HOME, run_tank, run_tank_cold, size_bytes
from bench._workloads import write_spec, zoo_spec
from support import Tank, lavapipe

GGML_TYPES = {"f32": "F32", "f16": "F16", "q8": "Q8_0", "q4": "Q4_0"}
PROMPT, TOKENS = 128, 8
CAPACITIES = 512, 8192


def prepare(form, **changes):
    """Stores the zoo's model with a case of a prompt and further tokens, and gives its name."""
    model = "smollm2-135m" + ("" if form == "f32" else f"-{form}")
    name = "-".join([model, *map(str, changes.values())])
    cases = [{"name": "timed", "length": PROMPT, "steps": 1 + TOKENS}]
    Tank(HOME)("gen", write_spec(CACHE / "sources", name, zoo_spec(model, cases=cases, **changes)))
    return name


def time_tank(name):
    _, result = run_tank(name, "timed", 3, lavapipe("conda"))
    return result["prompt_ms"], result["token_ms"]


# ---- llama.cpp


def write_gguf(form):
    """The model's sizes and types with random weights, which take the same time."""
    import gguf

    path, kind = CACHE / f"smollm2-{form}.gguf", gguf.GGMLQuantizationType[GGML_TYPES[form]]
    hidden, inner, head_size, key_heads, vocabulary, layers = 576, 1536, 64, 3, 49152, 30

    @functools.cache
    def matrix(*shape):
        weights = np.random.default_rng(0).standard_normal(shape, np.float32)
        return gguf.quants.quantize(0.02 * weights, kind)

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(hidden)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(hidden // head_size)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(vocabulary)
    layer = dict.fromkeys(["attn_q", "attn_output"], (hidden, hidden))
    layer |= dict.fromkeys(["attn_k", "attn_v"], (key_heads * head_size, hidden))
    layer |= dict.fromkeys(["ffn_gate", "ffn_up"], (inner, hidden)) | {"ffn_down": (hidden, inner)}
    matrices = {f"blk.{n}.{name}": shape for n in range(layers) for name, shape in layer.items()}
    for name, shape in {"token_embd": (vocabulary, hidden), **matrices}.items():
        writer.add_tensor(f"{name}.weight", matrix(*shape), raw_dtype=kind)
    norms = (f"blk.{n}.{name}_norm" for n in range(layers) for name in ("attn", "ffn"))
    for name in "output_norm", *norms:
        writer.add_tensor(f"{name}.weight", np.ones(hidden, np.float32))
    _llama_cpp.write_gguf(writer)
    return path


def time_llama_cpp(model, attention):
    """Its tokens start from an empty cache, which favours it a little."""
    options = f"-p {PROMPT} -n {TOKENS} -r 1 -fa {attention}"
    prompt_ms, tokens_ms = _llama_cpp.medians_ms(model, options)
    return prompt_ms, tokens_ms / TOKENS


# ---- The tables


def speed_row(form, name):
    """llama.cpp gets flash attention where that is faster."""
    model = write_gguf(form)
    ours, *theirs = alternate(
        lambda _: time_tank(name),
        lambda _: time_llama_cpp(model, 0),
        lambda _: time_llama_cpp(model, 1),
        budget_s=80,
    )
    model.unlink()
    row = [form]
    for test in range(2):
        own, *others = ([times[test] for times in side] for side in (ours, *theirs))
        best = min(others, key=np.median)
        row += [spread(own), spread(best), f"{ratio(best, own):.1f}×"]
    return row


def memory_row(form, name):
    outline = Tank(HOME).json("show", name)
    weights = size_bytes(outline["weights"])
    cache = size_bytes(x for x in outline["inputs"] if x["name"].startswith("past_"))
    cost, result = run_tank_cold(name, "timed", lavapipe("conda"))
    sizes = weights, cache, result["device_bytes"], cost.peak_bytes, 1.3 * weights + cache + 150e6
    return [form, *map(megabytes, sizes)]


def report_capacity():
    names = [prepare("q4", capacity=capacity) for capacity in CAPACITIES]
    times = alternate(*(lambda _, name=name: time_tank(name) for name in names), budget_s=60)
    rows = [
        [capacity, *map(spread, zip(*own, strict=True))]
        for capacity, own in zip(CAPACITIES, times, strict=True)
    ]
    print_table("q4 with a small and a large cache (ms)", ["Capacity", "Prompt", "Token"], rows)


def main():
    wanted = os.environ.get("MODELS", "").split() or [*GGML_TYPES, "capacity"]
    names = {form: prepare(form) for form in GGML_TYPES if form in wanted}
    peer = ["llama.cpp", "Ratio"]
    print_table(
        f"A prompt of {PROMPT} tokens, and each token after it (ms; goals: 10× and 4×)",
        ["Weights", "Prompt, tank", *peer, "Token, tank", *peer],
        [speed_row(*model) for model in names.items()],
    )
    print_table(
        "Memory of a cold run (MB)",
        ["Weights", "Stored", "Cache", "On the device", "Peak", "1.3 × stored + cache + 150"],
        [memory_row(*model) for model in names.items()],
    )
    if "capacity" in wanted:
        report_capacity()
