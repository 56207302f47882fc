"""Trained ONNX models as users bring them, and ONNX Runtime's outputs for them."""

from functools import partial
from pathlib import Path

import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download

from support import trained
from support.pt2 import Function

MINILM = "Xenova/all-MiniLM-L6-v2"


def minilm_inputs(*lengths):
    """A row of each length, padded to the longest."""
    ids = trained.token_ids("sentence-transformers/all-MiniLM-L6-v2", max(lengths))
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return [x.numpy() for x in (ids * mask, mask, torch.zeros_like(mask))]


def minilm(file, folder):
    path = Path(hf_hub_download(MINILM, f"onnx/{file}"))
    return path, [minilm_inputs(128), minilm_inputs(19, 7, 12)]


def vit():
    repository = "google/vit-base-patch16-224"
    model = transformers.ViTForImageClassification.from_pretrained(repository).eval()
    return Function(lambda x: model(x).logits, model), (trained.photo(),)


def gpt2():
    repository = "openai-community/gpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(repository).eval()
    return trained.logits_of(model), (trained.token_ids(repository, 24),)


def exported(make, folder, dynamic_axis=None):
    """By torch.onnx, with the weights as external data. A dynamic axis gets a second case."""
    module, (x,) = make()
    path, dynamic = folder / "model.onnx", {dynamic_axis: torch.export.Dim("length", max=512)}
    shapes = None if dynamic_axis is None else [(dynamic,)]
    torch.onnx.export(module.eval(), (x,), path, dynamic_shapes=shapes, verbose=False)
    shorter = [] if dynamic_axis is None else [x.narrow(dynamic_axis, 0, 5)]
    return path, [[case.numpy()] for case in (x, *shorter)]


# Each takes a folder to write in, and gives the model's path and the inputs of its cases.
MODELS = {
    "minilm": partial(minilm, "model.onnx"),
    "minilm-quantized": partial(minilm, "model_quantized.onnx"),
    "resnet-50": partial(exported, trained.resnet_50),
    "vit": partial(exported, vit),
    "whisper-encoder": partial(exported, trained.whisper_encoder),
    "gpt2": partial(exported, gpt2, dynamic_axis=1),
}


def outputs_of(path, cases):
    """Each op as ONNX defines it, since a fused one may approximate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [x.name for x in session.get_inputs()]
    return [session.run(None, dict(zip(names, inputs, strict=True))) for inputs in cases]
