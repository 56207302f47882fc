"""The zoo's goldens against PyTorch, transformers and torchrec."""

import ml_dtypes
import numpy as np
import pytest

from support import zoo
from support.seeded import FLOAT_FORMS, INT8_FORMS, TINY, TOWER, write_form
from support.upstream import as_numbers, check_upstream

QUANTIZED = ["dlrm-int8", "minilm-l12-int8"]
IN_FLOATS = [
    name
    for name in zoo.DEFAULT + zoo.LARGE + zoo.VISION
    if name not in QUANTIZED + zoo.LLAMAS  # test_llama.py judges the decoders.
]
MODELS = zoo.sampled(IN_FLOATS, {*zoo.SMALL, "dlrm-dot", "minilm-l12"} - {*zoo.LLAMAS})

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


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def check_goldens(exported):
    import torch

    from support.zoo_torch import Original

    original, spec = Original(exported), exported.outline["provenance"]["spec"]
    # torchrec rounds pooled embeddings to f32, whatever its tables hold.
    atol = 1e-6 if spec["family"] == "dlrm-torchrec" else 1e-11
    singles = [original(case.inputs, torch.float32) for case in exported.cases]
    for case, single in zip(exported.cases, singles, strict=True):
        exact = original(case.inputs, torch.float64)
        assert len(exact) == len(case.goldens)
        for k, (golden, tolerance) in enumerate(zip(case.goldens, case.tolerances, strict=True)):
            where = f"output {k} of case {case.name}"
            assert golden.shape == exact[k].shape, where
            kind = ml_dtypes.finfo(ml_dtypes.bfloat16 if golden.dtype.kind == "V" else golden.dtype)
            rounding = {"rtol": float(kind.eps), "atol": max(atol, float(kind.smallest_subnormal))}
            np.testing.assert_allclose(as_numbers(golden), exact[k], **rounding, err_msg=where)
            if golden.dtype != np.float32:
                continue
            if case.bounds[k] is None:
                check_tolerance(tolerance, np.abs(single[k] - exact[k]).max(initial=0), where)
            else:
                np.testing.assert_allclose(single[k], golden, **tolerance, err_msg=where)
                assert rms(single[k] - golden) <= case.bounds[k], where


def check_tolerance(tolerance, pytorch_error, where):
    """A spec may raise atol to four times PyTorch's own error. That error varies with the CPU, so
    this allows a further factor of 3."""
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


QUICK_FORMS = ["bert f16", "dlrm bf16", "hstu f32", "bottlenecks f16"]


@pytest.mark.parametrize("form", zoo.sampled(FLOAT_FORMS, QUICK_FORMS))
def test_each_family_in_each_dtype(tank, tmp_path, form):
    exported, dtype = zoo.generate(tank, write_form(tmp_path, form), tmp_path), form.split()[1]
    assert {port["dtype"] for port in exported.outline["weights"]} == {dtype}
    assert {port["dtype"] for port in exported.outline["outputs"]} == {dtype}
    check_goldens(exported)
    check_upstream(exported)


# ---- int8


def check_int8(tank, tmp_path, exported):
    """The goldens lie as far from the framework's as the provenance says, and not much further than
    the framework itself gets when it rounds the same numbers to int8."""
    import torch

    from support.zoo_torch import Original, SimulatedInt8

    provenance = exported.outline["provenance"]
    in_f32 = zoo.write_spec(tmp_path, "in-f32", **provenance["spec"] | {"quantization": "none"})
    original = Original(zoo.generate(tank, in_f32, tmp_path))
    quantized = {name: x for name, x in exported.weights.items() if x.dtype == np.int8}
    assert quantized
    for name, levels in quantized.items():
        steps = exported.weights[f"{name}_scale"][:, None] / 2**15
        weight = original.weights[name].detach().numpy()
        assert np.all(np.abs(levels * steps - weight) <= steps / 2), name
        assert np.all(steps[:, 0] <= np.abs(weight).max(1) / 127 + 2**-15), name

    def run():
        return [original(case.inputs, torch.float64) for case in exported.cases]

    exact = run()
    with SimulatedInt8():
        simulated = run()
    goldens = [case.goldens for case in exported.cases]
    for k, port in enumerate(exported.outline["outputs"]):
        wanted, ours, theirs = (
            np.concatenate([outputs[k].ravel() for outputs in cases])
            for cases in (exact, goldens, simulated)
        )
        drift = provenance["quantization"]["relative_rms"][port["name"]]
        assert drift == pytest.approx(rms(ours - wanted) / rms(wanted), abs=1e-5), port["name"]
        assert rms(ours - wanted) <= 1.5 * rms(theirs - wanted), port["name"]


@pytest.mark.full
@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_zoo_model(tank, tmp_path, name):
    check_int8(tank, tmp_path, zoo.generate(tank, name, tmp_path))


@pytest.mark.parametrize("form", zoo.sampled(INT8_FORMS, ["bert int8", "dcn int8"]))
def test_each_family_in_int8(tank, tmp_path, form):
    exported = zoo.generate(tank, write_form(tmp_path, form), tmp_path)
    check_int8(tank, tmp_path, exported)
    check_upstream(exported)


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
