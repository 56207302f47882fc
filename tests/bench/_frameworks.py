"""What the model benchmark asks of PyTorch and JAX, as a program: `_frameworks.py JOB WORD...`."""

import json
import runpy
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

from support import ROOT
from support.foreign import jax_linalg, save_arrays, torch_mlir
from support.foreign_torch import Bert, Gpt2, Logits

MINILM = "sentence-transformers/all-MiniLM-L12-v2"


def minilm(batch, length, attention="eager"):
    model = transformers.BertModel.from_pretrained(MINILM, attn_implementation=attention)
    ids = torch.randint(model.config.vocab_size, (batch, length))
    return Bert(model).eval(), (ids, torch.ones_like(ids), torch.zeros_like(ids))


def resnet_18():
    config = transformers.ResNetConfig(
        hidden_sizes=[64, 128, 256, 512], depths=[2, 2, 2, 2], layer_type="basic", num_labels=1000
    )
    model = Logits(transformers.ResNetForImageClassification(config))
    for _ in range(20):  # Settles the batch norms, which keep activations near 1 as in training.
        model.train()(torch.randn(2, 3, 64, 64))
    return model.eval(), (torch.randn(1, 3, 224, 224),)


def gpt2():
    config = transformers.GPT2Config(attn_implementation="eager")
    return Gpt2(transformers.GPT2LMHeadModel(config)).eval(), (torch.randint(50257, (1, 32)),)


def torch_model(name):
    torch.manual_seed(0)
    if name.startswith("minilm-"):
        return minilm(*map(int, name.removeprefix("minilm-").split("x")))
    return {"resnet-18": resnet_18, "gpt2": gpt2}[name]()


def jax_minilm(name):
    module, args = torch_model(name)
    weights = {key: value.numpy() for key, value in module.model.state_dict().items()}
    bert = partial(runpy.run_path(f"{ROOT}/examples/minilm_jax.py")["bert"], weights, 12, 12)

    def forward(ids, mask, types):
        return bert(input_ids=ids, attention_mask=mask, token_type_ids=types)

    return jax_linalg(forward, [x.int().numpy() for x in args])


def export(*folders):
    """Writes a source, and the spec that imports it, for the model that each folder names."""
    for folder in map(Path, folders):
        print(f"Exporting {folder.name}, once", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        producer, _, name = folder.name.partition("-")
        if producer in ("torch", "jax"):
            sample = torch_mlir(*torch_model(name)) if producer == "torch" else jax_minilm(name)
            source, *_ = sample.write(folder)
        else:
            (module, args), source = torch_model(folder.name), folder / "model.pt2"
            torch.export.save(torch.export.export(module, args), source)
            save_arrays(folder, "golden", [module(*args).numpy()])
        arrays = {
            f"{kind}s": sorted(x.name for x in folder.glob(f"{kind}_*"))
            for kind in ("input", "golden")
        }
        spec = {"family": "import", "source": source.name, **arrays}
        (folder / f"{folder.name}.yaml").write_text(json.dumps(spec))


def eager(case, repeat):
    """Prints MiniLM's median time on an exported case, and saves its outputs there."""
    inputs = [torch.from_numpy(np.load(path)) for path in sorted(Path(case).glob("input_*"))]
    module, _ = minilm(1, 1, attention="sdpa")
    save_arrays(Path(case), "output", [y.numpy() for y in module(*inputs)])
    times = []
    for _ in range(int(repeat)):
        start = time.perf_counter()
        module(*inputs)
        times.append(1e3 * (time.perf_counter() - start))
    print(statistics.median(times))


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    with torch.no_grad():
        {"export": export, "eager": eager}[sys.argv[1]](*sys.argv[2:])
