"""MiniLM-L6 from ONNX, beside the zoo's own and ONNX Runtime's WebGPU provider on one lavapipe.

    make bench BENCH=onnx_models

Each side gets the same 128 tokens, and every output is checked against ONNX Runtime's CPU provider.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench._figures import alternate, megabytes, print_table, ratio, spread
from bench._runners import CACHE, Failed, measure, measure_tank, run_tank
from bench._workloads import write_spec
from bench.models import Goals
from support import lavapipe, onnx_models
from support.foreign import save_arrays

DRIVER = lavapipe("conda")
PEER = Path(__file__).with_name("_webgpu.py")
# The provider's options; the quickest is compared. It refuses graph capture for this model, some of
# whose nodes it leaves to the CPU.
PEER_SETTINGS = ["validationMode=basic", "validationMode=disabled"]


def time_import(scratch, path, files, goals):
    def once(_):
        shutil.rmtree(scratch / "tank", ignore_errors=True)
        return measure_tank(scratch / "tank", "import", path, "--name", "onnx", *files)

    [costs] = alternate(once, budget_s=30)
    times, peak, size = [c.ms for c in costs], max(c.peak_bytes for c in costs), path.stat().st_size
    row = [spread(times), megabytes(peak), megabytes(size)]
    print_table("`tank import`, with calibration", ["ms", "Peak (MB)", "File (MB)"], [row])
    goals.add("Importing", statistics.median(times) / 1e3, most=3, unit=" s")
    goals.add("Its peak memory", peak / 1e6, most=1.5 * size / 1e6 + 150, unit=" MB")


def time_inference(scratch, path, inputs, golden, goals):
    names = "input_ids", "attention_mask", "token_type_ids"
    case = {"name": "sample", "inputs": {n: x.tolist() for n, x in zip(names, inputs, strict=True)}}
    spec = {"family": "bert", "repository": "sentence-transformers/all-MiniLM-L6-v2", "cases": case}
    measure_tank(scratch / "tank", "gen", write_spec(scratch, "own", spec))

    def tank(name):
        return lambda _: run_tank(name, "sample", 15, DRIVER, scratch / "tank")[1]["median_ms"]

    def peer(setting):
        def once(_):
            env = DRIVER | {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}
            cost = measure(sys.executable, PEER, path, scratch, setting, env=env)
            if not np.allclose(np.load(scratch / "output.npy"), golden, atol=1e-3):
                raise Failed(f"ONNX Runtime's output is wrong with {setting}")
            return float(cost.stdout)

        return once

    sides = {"tank, imported": tank("onnx"), "tank, the zoo's own": tank("own")}
    sides |= {f"ONNX Runtime, WebGPU, `{setting}`": peer(setting) for setting in PEER_SETTINGS}
    imported, own, *peers = times = alternate(*sides.values(), budget_s=90)
    rows = [[name, spread(ms)] for name, ms in zip(sides, times, strict=True)]
    print_table("One inference of 128 tokens, steady, on the newer lavapipe", ["", "ms"], rows)
    goals.add("Imported over the zoo's own", ratio(imported, own), most=1.2)
    goals.add("ONNX Runtime over imported", min(ratio(ms, imported) for ms in peers), least=20)


def main():
    goals = Goals()
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        scratch = Path(folder)
        path, (inputs, *_) = onnx_models.MODELS["minilm"](scratch)
        [goldens] = onnx_models.outputs_of(path, [inputs])
        files = *save_arrays(scratch, "input", inputs), *save_arrays(scratch, "golden", goldens)
        time_import(scratch, path, files, goals)
        time_inference(scratch, path, inputs, goldens[0], goals)
    print_table("Goals", ["Measure", "Measured", "Goal", "Met"], goals.rows)
