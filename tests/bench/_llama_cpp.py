"""llama.cpp's Vulkan back end, on lavapipe 26."""

import json
import sys
from pathlib import Path

import numpy as np

from bench._runners import measure
from support import lavapipe

BENCH = Path(sys.prefix).parent / "llama/bin/llama-bench"

# These make it take lavapipe, and its fastest shaders there.
SETTINGS = {"VISIBLE_DEVICES": "0", "DISABLE_COOPMAT": "1", "DISABLE_COOPMAT2": "1"}


def write_gguf(writer):
    writer.add_tokenizer_model("no_vocab")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def medians_ms(model, options):
    """The time of each test that llama-bench's `options` describe."""
    env = lavapipe("conda") | {f"GGML_VK_{name}": value for name, value in SETTINGS.items()}
    runs = json.loads(measure(BENCH, "-m", model, "-o", "json", *options.split(), env=env).stdout)
    assert all("llvmpipe" in run["gpu_info"] for run in runs)
    return [np.median(run["samples_ns"]) / 1e6 for run in runs]
