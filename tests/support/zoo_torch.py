"""Each family of the zoo in PyTorch, transformers or torchrec, built from a spec.

A builder gives a module whose parameters have the artifact's names, and a function from the
artifact's inputs to its outputs.
"""

import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.overrides import TorchFunctionMode

from support.hstu_torch import Ranker

NARROW = {"f16": torch.float16, "bf16": torch.bfloat16}


def embedding(spec):
    module = nn.Embedding(spec["rows"], spec["dim"], padding_idx=spec.get("padding_idx"))
    return module, lambda ids: [module(ids % spec["rows"] if spec.get("hashed") else ids)]


class Table(nn.Module):
    """An EmbeddingBag that may be split into quotient and remainder, or be projected."""

    def __init__(self, rows, dim, qr=None, collisions=4, pooled_dim=None, **options):
        super().__init__()
        self.qr, self.collisions, self.options = qr, collisions, {"mode": "sum", **options}
        width = pooled_dim or dim
        self.proj = nn.Linear(width, dim, bias=False) if width != dim else nn.Identity()
        if qr:
            self.weight_q = nn.Parameter(torch.empty(math.ceil(rows / collisions), dim))
            self.weight_r = nn.Parameter(torch.empty(collisions, dim))
        else:
            self.weight = nn.Parameter(torch.empty(rows, width))

    def forward(self, ids, offsets=None, weights=None):
        def pool(ids, table):
            return F.embedding_bag(ids, table, offsets, per_sample_weights=weights, **self.options)

        if not self.qr:
            return self.proj(pool(ids, self.weight))
        q = pool(ids // self.collisions, self.weight_q)
        r = pool(ids % self.collisions, self.weight_r)
        return {"mult": q * r, "add": q + r, "concat": torch.cat([q, r], 1)}[self.qr]


def quantised_bag(spec):
    """In f64, a bag over the table that the levels stand for."""
    module, bits = nn.Module(), int(spec["dtype"][3:])
    module.weight = nn.Buffer(torch.empty(spec["rows"], spec["dim"] * bits // 8, dtype=torch.uint8))
    module.scale = nn.Buffer(torch.empty(spec["rows"]))
    module.bias = nn.Buffer(torch.empty(spec["rows"]))

    def forward(ids, offsets):
        levels = module.weight
        if bits == 4:
            levels = torch.stack([levels % 16, levels // 16], 2).flatten(1)
        table = levels * module.scale[:, None] + module.bias[:, None]
        return [F.embedding_bag(ids, table, offsets, mode=spec.get("mode", "sum"))]

    return module, forward


def embedding_bag(spec):
    if spec.get("dtype") in ("int8", "int4"):
        return quantised_bag(spec)
    keys = ("rows", "dim", "qr", "collisions", "pooled_dim", "mode", "padding_idx")
    options = {key: spec[key] for key in keys if key in spec}
    module = Table(**options, include_last_offset=spec.get("offsets") == "include_last")
    return module, lambda *inputs: [module(*inputs)]


def table_rows(spec):
    return [min(rows, spec.get("max_rows", rows)) for rows in spec["tables"]]


def mlp(widths):
    pairs = zip(widths, widths[1:], strict=False)
    return nn.Sequential(*(part for pair in pairs for part in (nn.Linear(*pair), nn.ReLU())))


def mixed_dim(spec, rows):
    alpha = spec.get("md_alpha", 0)
    dim = round(max(1, spec["bottom"][-1] * (min(table_rows(spec)) / rows) ** alpha))
    return 2 ** round(math.log2(dim)) if spec.get("md_round") else dim


def dlrm(spec):
    rows, dim = table_rows(spec), spec["bottom"][-1]
    count, interaction = len(rows) + 1, spec.get("interaction", "dot")
    pairs = torch.tril_indices(count, count, 0 if interaction == "itself" else -1, device="cpu")
    doubled = sum(n > 200 for n in rows) if spec.get("qr") == "concat" else 0
    width = (count + doubled) * dim if interaction == "cat" else dim + pairs.shape[1]
    module = nn.Module()
    module.bot_l, module.top_l = mlp(spec["bottom"]), mlp([width, *spec["top"]])[:-1]
    module.emb_l = nn.ModuleList(
        Table(n, dim, n > 200 and spec.get("qr"), spec.get("collisions", 4), mixed_dim(spec, n))
        for n in rows
    )
    module.v_W_l = nn.ParameterList(torch.empty(n) for n in rows if spec.get("weighted"))

    def forward(dense, *sparse):
        x = module.bot_l(dense)
        vectors = [x] + [
            table(ids, offsets, module.v_W_l[k][ids] if module.v_W_l else None)
            for k, (table, ids, offsets) in enumerate(
                zip(module.emb_l, sparse[::2], sparse[1::2], strict=True)
            )
        ]
        if interaction != "cat":
            stack = torch.stack(vectors, 1)
            vectors = [x, torch.bmm(stack, stack.mT)[:, pairs[0], pairs[1]]]
        logits = module.top_l(torch.cat(vectors, 1))
        return [logits.sigmoid(), logits]

    return module, forward


def torchrec_collection(tables):
    """The module, and a function that makes its input."""
    import torchrec

    features = [table.get("features", [table["name"]]) for table in tables]
    configs = [
        torchrec.EmbeddingBagConfig(
            name=table["name"],
            num_embeddings=table["rows"],
            embedding_dim=table["dim"],
            feature_names=names,
            pooling=torchrec.PoolingType[table.get("mode", "sum").upper()],
        )
        for table, names in zip(tables, features, strict=True)
    ]
    return torchrec.EmbeddingBagCollection(
        configs
    ), lambda values, offsets: torchrec.KeyedJaggedTensor(
        sum(features, []), values, offsets=offsets
    )


def embedding_collection(spec):
    module, jagged = torchrec_collection(spec["tables"])
    return module, lambda *inputs: [module(jagged(*inputs)).values()]


def dlrm_torchrec(spec):
    from torchrec.models import dlrm

    collection, jagged = torchrec_collection(
        [
            {"name": f"t{k}", "rows": rows, "dim": spec["bottom"][-1]}
            for k, rows in enumerate(table_rows(spec))
        ]
    )
    kind, keys = {
        "dot": (dlrm.DLRM, []),
        "dcn": (dlrm.DLRM_DCN, ["cross_layers", "cross_rank"]),
        "projection": (dlrm.DLRM_Projection, ["branch1", "branch2"]),
    }[spec.get("interaction", "dot")]
    features, *bottom = spec["bottom"]
    module = kind(collection, features, bottom, spec["top"], *(spec[key] for key in keys))
    # The collection hands over f32 whatever its tables hold.
    module.sparse_arch.register_forward_hook(
        lambda _, inputs, pooled: pooled.to(next(module.parameters()).dtype)
    )
    return module, lambda dense, *sparse: [module(dense, jagged(*sparse))]


def bert(spec):
    import transformers

    head = spec.get("head", "pooler")
    kind = transformers.BertForSequenceClassification if head == "classifier" else None
    kind = kind or transformers.BertModel
    if "config" in spec:
        options = {"add_pooling_layer": False} if head == "mean" else {}
        module = kind(transformers.BertConfig(**spec["config"]), **options)
    else:
        module = kind.from_pretrained(spec["repository"], revision=spec["revision"])

    def forward(ids, mask, types):
        result = module(input_ids=ids, attention_mask=mask, token_type_ids=types)
        if head != "mean":
            return list(result.to_tuple())
        mask = mask[..., None]
        return [result[0], F.normalize((result[0] * mask).sum(1) / mask.sum(1))]

    return module, forward


def dlrm_hstu(spec):
    module = Ranker(spec)
    return module, module


def resnet(spec):
    import transformers

    kind = transformers.ResNetForImageClassification
    if "config" in spec:
        module = kind(transformers.ResNetConfig(**spec["config"]))
    else:
        module = kind.from_pretrained(spec["repository"], revision=spec["revision"])
    return module, lambda pixels: [module(pixels).logits]


BUILDERS = {
    "embedding": embedding,
    "embedding-bag": embedding_bag,
    "embedding-collection": embedding_collection,
    "dlrm": dlrm,
    "dlrm-torchrec": dlrm_torchrec,
    "dlrm-hstu": dlrm_hstu,
    "bert": bert,
    "resnet": resnet,
}


def to_torch(array):
    """numpy holds bf16 as raw pairs of bytes."""
    if array.dtype.kind == "V":
        return torch.from_numpy(array.view("i2")).view(torch.bfloat16)
    return torch.from_numpy(array)


class Original:
    """An exported model in its own framework. Trained weights are the framework's own download."""

    def __init__(self, exported):
        spec = exported.outline["provenance"]["spec"]
        self.module, self.forward = BUILDERS[spec["family"]](spec)
        self.module.eval()
        # An artifact leaves out the name of transformers' base model.
        base = getattr(self.module, "base_model_prefix", "") + "."
        self.weights = {
            name.removeprefix(base): weight
            for name, weight in self.module.state_dict(keep_vars=True).items()
            if not name.endswith("num_batches_tracked")
        }
        if "repository" in spec:
            self.module.to(NARROW.get(spec.get("dtype"), torch.float32))
            return
        shapes = {name: weight.shape for name, weight in exported.weights.items()}
        assert shapes == {name: weight.shape for name, weight in self.weights.items()}
        for name, weight in self.weights.items():
            weight.data = to_torch(exported.weights[name])

    def __call__(self, inputs, dtype):
        self.module.to(dtype)
        tensors = map(to_torch, inputs)
        with torch.no_grad():
            outputs = self.forward(*(t.to(dtype) if t.is_floating_point() else t for t in tensors))
        return [output.double().numpy() for output in outputs]


def round_rows_to_int8(x):
    steps = x.abs().amax(-1, keepdim=True).clamp(min=1e-30) / 127
    return (x / steps).round() * steps


class SimulatedInt8(TorchFunctionMode):
    """Rounds tables, and both factors of each linear layer. All else keeps its floats."""

    ROUNDED = {F.linear: (0, 1), F.embedding: (1,), F.embedding_bag: (1,)}

    def __torch_function__(self, function, types, args=(), kwargs=None):
        places = self.ROUNDED.get(function, ())
        args = [round_rows_to_int8(x) if k in places else x for k, x in enumerate(args)]
        return function(*args, **(kwargs or {}))
