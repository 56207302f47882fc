"""Checkpoints in each form, from a folder."""

import functools
import json
import os

import numpy as np
import pytest
import torch

from support import checkpoint
from support.zoo import generate

SPEC = {"family": "bert", "cases": [{"name": "text", "text": "Hello, worlds!"}]}
BIN = {"name": "pytorch_model.bin", "write": torch.save}
LEGACY = {**BIN, "write": checkpoint.write_legacy}


def folder_spec(tmp_path):
    (tmp_path / "mine.yaml").write_text(json.dumps({**SPEC, "folder": "saved"}))
    return tmp_path / "mine.yaml"


def old_names(state):
    def rename(name):
        name = name.replace("LayerNorm.weight", "LayerNorm.gamma")
        return "bert." + name.replace("LayerNorm.bias", "LayerNorm.beta")

    extras = {
        "cls.predictions.bias": torch.ones(3),
        "bert.embeddings.position_ids": torch.arange(9),
    }
    return {rename(name): x for name, x in state.items()} | extras


def views_of_one_storage(state):
    """Transposed, at odd offsets, and as parameters."""
    whole = torch.cat([torch.zeros(3), *(x.t().flatten() for x in state.values())])
    parts = whole[3:].split([x.numel() for x in state.values()])
    return {
        name: torch.nn.Parameter(part.view(x.t().shape).t())
        for (name, x), part in zip(state.items(), parts, strict=True)
    }


def narrowed(dtype):
    return lambda state: {name: x.to(dtype) for name, x in state.items()}


FORMS = {
    "safetensors": ({}, None),
    "safetensors-sharded": ({"shards": 3}, None),
    "safetensors-f16": ({}, narrowed(torch.float16)),
    "safetensors-bf16": ({}, narrowed(torch.bfloat16)),
    "safetensors-old-names": ({}, old_names),
    "zip": (BIN, None),
    "zip-sharded": ({**BIN, "shards": 2}, None),
    "zip-bf16": (BIN, narrowed(torch.bfloat16)),
    "zip-views": (BIN, views_of_one_storage),
    "zip-protocol-4": ({**BIN, "write": functools.partial(torch.save, pickle_protocol=4)}, None),
    "legacy": (LEGACY, None),
    "legacy-f16": (LEGACY, narrowed(torch.float16)),
    "legacy-old-names": (LEGACY, old_names),
    "legacy-views": (LEGACY, views_of_one_storage),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_saved_weights(tank, tmp_path, form):
    options, change = FORMS[form]
    model = checkpoint.tiny_bert()
    state = change(model.state_dict()) if change else model.state_dict()
    checkpoint.save(tmp_path / "saved", model, state, **options)
    model.to(next(iter(state.values())).dtype).float()
    exported = generate(tank, folder_spec(tmp_path), tmp_path)
    assert exported.weights.keys() == model.state_dict().keys()
    for name, weight in model.state_dict().items():
        np.testing.assert_array_equal(exported.weights[name], weight)
    [case] = exported.cases
    assert case.inputs[0].tolist() == [[2, 5, 8, 6, 7, 9, 3]]
    expected = model(torch.from_numpy(case.inputs[0])).last_hidden_state.detach()
    np.testing.assert_allclose(case.goldens[0], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("options", [{}, BIN, LEGACY], ids=["safetensors", "zip", "legacy"])
def test_a_damaged_file_is_named(tank, tmp_path, options):
    folder = checkpoint.save(tmp_path / "saved", checkpoint.tiny_bert(), **options)
    path = folder / options.get("name", "model.safetensors")
    whole, spec = path.read_bytes(), folder_spec(tmp_path)
    for data in [b"", whole[:9], whole[:900], whole[:-1], b"version https://git-lfs.github.com/"]:
        path.write_bytes(data)
        assert path.name in tank("gen", spec, status=2).stderr


def test_a_pickle_is_never_run(tank, tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    model = checkpoint.tiny_bert()
    checkpoint.save(tmp_path / "saved", model, {**model.state_dict(), "call": Call()}, **BIN)
    spec = folder_spec(tmp_path)
    assert "calls posix.mkdir" in tank("gen", spec, status=2).stderr
    assert not (tmp_path / "made").exists()


def test_missing_and_misshapen_weights_are_named(tank, tmp_path):
    model, spec = checkpoint.tiny_bert(), folder_spec(tmp_path)
    state, name = model.state_dict(), "encoder.layer.0.output.dense.bias"
    checkpoint.save(tmp_path / "saved", model, {**state, name: torch.ones(3)})
    assert f"{name} is f32[3]" in tank("gen", spec, status=2).stderr
    del state[name]
    checkpoint.save(tmp_path / "saved", model, state)
    assert f"no weight {name}" in tank("gen", spec, status=2).stderr
    (tmp_path / "saved/model.safetensors").unlink()
    assert "no model.safetensors or pytorch_model.bin" in tank("gen", spec, status=2).stderr


def test_shards_must_agree_with_their_index(tank, tmp_path):
    folder, spec = tmp_path / "saved", folder_spec(tmp_path)
    model = checkpoint.tiny_bert()
    checkpoint.save(folder, model, shards=2)
    checkpoint.write_safetensors(model.state_dict(), folder / "model-1.safetensors")
    assert "puts in model-0.safetensors" in tank("gen", spec, status=2).stderr
    (folder / "model-1.safetensors").unlink()
    assert "model-1.safetensors" in tank("gen", spec, status=2).stderr
    (folder / "model.safetensors.index.json").write_text('{"metadata": {}}')
    assert "has no weight_map" in tank("gen", spec, status=2).stderr
