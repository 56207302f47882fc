"""Tiny models with seeded weights, of each family that takes a `dtype` or a `quantization`."""

from support import zoo

TINY = {"vocab_size": 50, "hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 3}
TINY |= {"intermediate_size": 20, "max_position_embeddings": 9}
TOWER = {"tables": [300, 7, 1000], "bottom": [5, 8], "top": [9, 1]}
RANKER = dict(family="dlrm-hstu", users=5, items=50, dim=24, heads=2, head_dim=6, layers=2)
RANKER |= dict(max_history=30, max_candidates=4)
# Users with nothing, with one of the two lists, and on each side of the 20 events that bring in the
# user's own embedding.
RANKER["cases"] = [{"history": [0, 30, 0, 17, 17, 3], "candidates": [0, 4, 2, 2, 3, 0]}]
NET = {"embedding_size": 6, "hidden_sizes": [8, 12], "depths": [1, 2], "num_labels": 5}
SEEDED = {
    "bert": dict(family="bert", config=TINY),
    "mean": dict(family="bert", config={**TINY, "hidden_act": "gelu_new"}, head="mean"),
    "classifier": dict(family="bert", head="classifier", config={**TINY, "num_labels": 3}),
    "dlrm": dict(family="dlrm", **TOWER),
    "weighted": dict(family="dlrm", **TOWER, weighted=True),
    "qr-concat": dict(family="dlrm", **TOWER, qr="concat", interaction="cat"),
    "md-rounded": dict(family="dlrm", **TOWER, md_alpha=0.3, md_round=True),
    "dcn": dict(family="dlrm-torchrec", **TOWER, interaction="dcn", cross_layers=2, cross_rank=3),
    "projection": dict(
        family="dlrm-torchrec", **TOWER, interaction="projection", branch1=[16], branch2=[24]
    ),
    "hstu": RANKER,
    "bottlenecks": dict(family="resnet", config=NET, image_size=19),
    "early-strides": dict(
        family="resnet",
        config=NET | {"downsample_in_first_stage": True, "downsample_in_bottleneck": True},
        image_size=32,
    ),
    "basic": dict(family="resnet", config=NET | {"layer_type": "basic"}, image_size=16),
}

FLOAT_FORMS = [f"{name} {dtype}" for name in SEEDED for dtype in ("f32", "f16", "bf16")]
QUANTIZABLE = ["bert", "mean", "classifier", "dlrm", "dcn", "projection"]
INT8_FORMS = [f"{name} int8" for name in QUANTIZABLE]


def write_form(folder, form):
    """The spec of one of those."""
    name, precision = form.split()
    keys = {"dtype": precision}
    if precision == "int8":  # With enough rows to measure how far quantizing moves them.
        keys = {"quantization": "int8", "cases": [{"batch": 1}, {"batch": 64}]}
    return zoo.write_spec(folder, **SEEDED[name], **keys)
