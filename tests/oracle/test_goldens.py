"""The zoo's goldens against PyTorch, transformers and torchrec."""

import numpy as np
import pytest

from support import zoo

MODELS = zoo.sampled(zoo.DEFAULT + zoo.LARGE, zoo.SMALL + ["dlrm-dot", "minilm-l12"])

TINY = {"vocab_size": 50, "hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 3}
TINY |= {"intermediate_size": 20, "max_position_embeddings": 9}
TOWER = {"tables": [300, 7, 1000], "bottom": [5, 8], "top": [9, 1]}
VARIANTS = {
    "padded-2d": dict(family="embedding-bag", rows=9, dim=5, padding_idx=2, offsets="none"),
    "max-padded": dict(family="embedding-bag", rows=9, dim=5, mode="max", padding_idx=-2),
    "qr-mean": dict(family="embedding-bag", rows=99, dim=5, mode="mean", qr="mult", collisions=7),
    "qr-concat": dict(family="dlrm", **TOWER, qr="concat", interaction="cat"),
    "md-rounded": dict(family="dlrm", **TOWER, md_alpha=0.3, md_round=True),
    "dcn": dict(family="dlrm-torchrec", **TOWER, interaction="dcn", cross_layers=2, cross_rank=3),
    "classifier": dict(family="bert", head="classifier", config={**TINY, "num_labels": 3}),
    "gelu-new": dict(family="bert", config={**TINY, "hidden_act": "gelu_new"}),
    "relu": dict(family="bert", config={**TINY, "hidden_act": "relu", "layer_norm_eps": 0.01}),
}


def check_goldens(exported):
    import torch

    from support.zoo_torch import Original

    original = Original(exported)
    # torchrec rounds pooled embeddings to f32, whatever its tables hold.
    atol = 1e-6 if exported.outline["provenance"]["spec"]["family"] == "dlrm-torchrec" else 1e-11
    singles = [original(case.inputs, torch.float32) for case in exported.cases]
    for case, single in zip(exported.cases, singles, strict=True):
        exact = original(case.inputs, torch.float64)
        assert len(exact) == len(case.goldens)
        for k, (golden, tolerance) in enumerate(zip(case.goldens, case.tolerances, strict=True)):
            where = f"output {k} of case {case.name}"
            assert golden.shape == exact[k].shape, where
            rounding = np.finfo(golden.dtype).eps
            np.testing.assert_allclose(golden, exact[k], rtol=rounding, atol=atol, err_msg=where)
            if golden.dtype == np.float32:
                check_tolerance(tolerance, np.abs(single[k] - exact[k]).max(initial=0), where)


def check_tolerance(tolerance, pytorch_error, where):
    """A bound over the default is four times PyTorch's own error, which varies with the CPU."""
    assert tolerance["rtol"] == 1e-5, where
    assert tolerance["atol"] <= max(1e-5, 4 * pytorch_error * 3), where


@pytest.mark.parametrize("name", MODELS)
def test_zoo_model(tank, tmp_path, name):
    check_goldens(zoo.generate(tank, name, tmp_path))


@pytest.mark.parametrize("name", VARIANTS)
def test_options_that_the_zoo_leaves_out(tank, tmp_path, name):
    check_goldens(
        zoo.generate(tank, zoo.write_spec(tmp_path, tolerance="fixed", **VARIANTS[name]), tmp_path)
    )


@pytest.mark.parametrize("bits", [8, 4])
def test_quantised_tables_are_laid_out_as_pytorchs_are(tank, tmp_path, bits):
    import torch

    # PyTorch keeps a 4-bit row's scale and bias in f16, so these are exact there.
    weights = {"scale": [0.5, 0.125, 2], "bias": [-3, 0.25, 1]}
    spec = dict(family="embedding-bag", rows=3, dim=8, dtype=f"int{bits}", weights=weights)
    exported = zoo.generate(tank, zoo.write_spec(tmp_path, **spec), tmp_path)
    extra = np.stack([weights["scale"], weights["bias"]], 1).astype("f4" if bits == 8 else "f2")
    packed = torch.from_numpy(np.hstack([exported.weights["weight"], extra.view("u1")]))
    bag = getattr(
        torch.ops.quantized, f"embedding_bag_{'byte' if bits == 8 else '4bit'}_rowwise_offsets"
    )
    for case in exported.cases:
        assert np.array_equal(bag(packed, *map(torch.from_numpy, case.inputs)), case.goldens[0])


@pytest.mark.parametrize("name", zoo.sampled(["minilm-l12", "minilm-reranker"], ["minilm-l12"]))
def test_cases_of_text_hold_the_tokenizers_ids(tank, tmp_path, name):
    from transformers import AutoTokenizer

    exported = zoo.generate(tank, name, tmp_path)
    spec = exported.outline["provenance"]["spec"]
    tokenizer = AutoTokenizer.from_pretrained(spec["repository"], revision=spec["revision"])
    rows = spec["cases"][1]["text"]
    encoded = tokenizer(
        *map(list, zip(*(row.split(" [SEP] ") for row in rows), strict=True)), padding=True
    )
    for port, tensor in zip(exported.outline["inputs"], exported.cases[1].inputs, strict=True):
        assert tensor.tolist() == encoded[port["name"]]
