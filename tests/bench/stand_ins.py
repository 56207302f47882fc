"""Two stand-ins for a GPU's speed, on a machine that has none. Neither is a time on a GPU.

The first is what real GPUs' compilers make of the large f32 matmuls. The second is the time of the
GPU's forms on lavapipe, beside llama.cpp's Vulkan shaders on the same driver.
"""

import json
import re
import tempfile
from pathlib import Path

import numpy as np

from bench import _llama_cpp
from bench._figures import alternate, print_table, ratio, spread
from bench._runners import CACHE, HOME, measure_tank
from bench._workloads import prepare
from support import Tank, lavapipe
from support.compilers import on_compiler

LARGE = {"minilm": "1x128", "dlrm-dot": "batch-2048", "dlrm-dcn": "batch-2048"}
TILED = "matmul.shared", "matmul.split"


# ---- The main loop of a shader


def amd_blocks(text):
    """For each block, its instructions and the blocks that may follow it."""
    pieces = re.split(r"(?m)^(BB\d+):\n", text.partition("== Assembly")[2])
    names, blocks = pieces[1::2], {}
    for name, code, after in zip(names, pieces[2::2], [*names[1:], None], strict=True):
        lines = [line.split(";")[0].strip() for line in code.splitlines() if line.startswith("\t")]
        targets = re.findall(r"branch\w* (BB\d+)", code)
        falls_through = after and not lines[-1].startswith(("s_branch", "s_endpgm"))
        blocks[name] = lines, targets + [after] * bool(falls_through)
    return blocks


def nvidia_blocks(text):
    pattern = r"(?ms)^block\S* (\d+) L\d+ \[[^]]*\] -> \{\n(.*?)^\} -> \[([^]]*)\]"
    found = re.findall(pattern, text.partition("== NAK assembly")[2])
    return {name: (code.splitlines(), re.findall(r"\d+", after)) for name, code, after in found}


def reachable(blocks, start):
    found, waiting = set(), list(blocks[start][1])
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += blocks[name][1]
    return found


def count_fmas(lines):
    return sum(bool(re.search(r"\b(ffma|v_(dual_)?fmac?_f32)", line)) for line in lines)


def main_loop(blocks):
    """The instructions of the loop around the block with the most FMAs, or none."""
    busiest = max(blocks, key=lambda name: count_fmas(blocks[name][0]))
    loop = (name for name in reachable(blocks, busiest) if busiest in reachable(blocks, name))
    return [line for name in loop for line in blocks[name][0]]


def loops_on(compiler, read_blocks):
    """The main loop of each tiled matmul whose sum takes more than one pass."""
    loops = {}
    for model, case in LARGE.items():
        with tempfile.TemporaryDirectory() as dump:
            words = "run", model, "--case", case, "--compile-only", "--dump", dump
            [result] = on_compiler(Tank(HOME), compiler).json(*words)["results"]
            for number, shader in enumerate(result["shaders"]):
                stem = Path(dump, f"shader_{number}")
                if shader["form"] in TILED and "%pass" in stem.with_suffix(".txt").read_text():
                    text = stem.with_suffix(".driver.txt").read_text()
                    loops[model, shader["name"]] = main_loop(read_blocks(text))
    return loops


def report_fmas():
    amd, nvidia = loops_on("navi31", amd_blocks), loops_on("ampere", nvidia_blocks)

    def cell(loop):
        return (
            f"{count_fmas(loop)} of {len(loop)} ({count_fmas(loop) / len(loop):.0%})"
            if loop
            else "no loop"
        )

    rows = [[*key, cell(amd[key]), cell(nvidia[key])] for key in amd]
    header = ["Model", "Matmul", "RADV, navi31", "NVK, Ampere"]
    print_table("FMAs among the main loop's instructions (goal: 60%)", header, rows)


# ---- llama.cpp


def write_gguf(path):
    """MiniLM-L12's sizes in f32, with random weights, which take the same time."""
    import gguf

    hidden, inner, random = 384, 1536, np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_block_count(12)
    writer.add_context_length(512)
    writer.add_embedding_length(hidden)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(12)
    writer.add_layer_norm_eps(1e-12)
    writer.add_causal_attention(False)
    writer.add_vocab_size(30522)
    writer.add_token_type_count(2)
    layer = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], (hidden, hidden))
    layer |= {"ffn_up": (inner, hidden), "ffn_down": (hidden, inner)}
    layer |= dict.fromkeys(["attn_output_norm", "layer_output_norm"], (hidden,))
    biased = {f"blk.{n}.{name}": shape for n in range(12) for name, shape in layer.items()}
    biased["token_embd_norm"] = (hidden,)
    tables = {"token_embd": 30522, "token_types": 2, "position_embd": 512}
    shapes = {f"{name}.weight": (rows, hidden) for name, rows in tables.items()}
    for name, shape in biased.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for name, shape in shapes.items():
        writer.add_tensor(name, 0.02 * random.standard_normal(shape, np.float32))
    _llama_cpp.write_gguf(writer)


def report_llama():
    write_gguf(model := CACHE / "minilm.gguf")
    env = lavapipe("conda")

    def llama(attention):
        return _llama_cpp.medians_ms(model, f"-p 128 -n 0 -embd 1 -r 3 -fa {attention}")[0]

    def tank(_):
        words = "run", "minilm", "--case", "1x128", "--repeat", 3, "--flag", "tiling=gpu"
        return json.loads(measure_tank(HOME, *words, env=env).stdout)["results"][0]["median_ms"]

    best = min([0, 1], key=llama)
    ours, theirs = alternate(tank, lambda _: llama(best), budget_s=60)
    rows = [[spread(ours), spread(theirs), f"{ratio(ours, theirs):.2f}"]]
    header = ["tank, tiling=gpu", f"llama.cpp, -fa {best}", "tank / llama.cpp (goal: 1)"]
    print_table("MiniLM-L12 at 128 tokens on lavapipe 26 (ms)", header, rows)


def main():
    prepare(LARGE)
    report_fmas()
    report_llama()
