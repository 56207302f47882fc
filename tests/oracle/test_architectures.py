"""Whole models, exported from PyTorch, pass on the Vulkan device against PyTorch's own outputs."""

import copy

import numpy as np
import pytest
import torch
import transformers
from torch import nn
from torch.export import Dim

from support import FULL, pt2, zoo_torch
from support.foreign import save_arrays

ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER |= {"intermediate_size": 48}
TEXT = {**ENCODER, "vocab_size": 99, "bos_token_id": 1, "eos_token_id": 2, "use_cache": False}
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "vocab_size": 99}
VISION = {**ENCODER, "image_size": 32, "patch_size": 8}
RESNET_18 = {"layer_type": "basic", "depths": [2, 2, 2, 2]}
STAGES = {"depths": [1, 2], "num_stages": 2}

# By name: the class in transformers, its configuration, and the kind of its inputs.
SEEDED = {
    "bert": ("BertModel", TEXT, "text"),
    "distilbert": ("DistilBertModel", {**TEXT, "hidden_dim": 48}, "text"),
    "roberta": ("RobertaModel", TEXT, "text"),
    "mpnet": ("MPNetModel", TEXT, "text"),
    # PyTorch cannot decompose GPT-2 with its default attention.
    "gpt2": ("GPT2LMHeadModel", {**TEXT, "attn_implementation": "eager"}, "text"),
    "t5-encoder": ("T5EncoderModel", T5, "text"),
    "llama": ("LlamaForCausalLM", {**TEXT, "num_key_value_heads": 2}, "text"),
    "vit": ("ViTModel", VISION, "image"),
    "resnet-18": (
        "ResNetModel",
        {**RESNET_18, "embedding_size": 8, "hidden_sizes": [8, 16, 24, 32]},
        "image",
    ),
}
MORE_SEEDED = {
    "resnet-18-whole": ("ResNetModel", {**RESNET_18, "hidden_sizes": [64, 128, 256, 512]}, "photo"),
    "albert": ("AlbertModel", TEXT, "text"),
    "deberta-v2": (
        "DebertaV2Model",
        {**TEXT, "relative_attention": True, "position_buckets": 16},
        "text",
    ),
    "modernbert": ("ModernBertModel", {**TEXT, "pad_token_id": 0, "local_attention": 8}, "text"),
    "bart": (
        "BartModel",
        {**TEXT, "encoder_layers": 1, "decoder_layers": 1, "decoder_attention_heads": 4},
        "text",
    ),
    "bloom": ("BloomModel", TEXT, "text"),
    "gpt-neox": ("GPTNeoXModel", TEXT, "text"),
    "opt": ("OPTModel", {**TEXT, "ffn_dim": 48, "word_embed_proj_dim": 32}, "text"),
    "mistral": ("MistralModel", {**TEXT, "num_key_value_heads": 2, "sliding_window": 8}, "text"),
    "gemma2": ("Gemma2Model", {**TEXT, "num_key_value_heads": 2, "head_dim": 8}, "text"),
    "clip-text": ("CLIPTextModel", TEXT, "text"),
    "swin": (
        "SwinModel",
        {"image_size": 32, "embed_dim": 8, "depths": [2, 2], "num_heads": [2, 2], "window_size": 4},
        "image",
    ),
    "convnext": ("ConvNextModel", {**STAGES, "hidden_sizes": [8, 16]}, "image"),
    "mobilenet-v2": (
        "MobileNetV2Model",
        {"depth_multiplier": 0.25, "initializer_range": 0.3},
        "image",
    ),
    "dinov2": ("Dinov2Model", {**VISION, "image_size": 48}, "image"),
    "wav2vec2": (
        "Wav2Vec2Model",
        {**ENCODER, "conv_dim": [8] * 7, "num_conv_pos_embeddings": 16},
        "sound",
    ),
}
TRAINED = {
    "sentence-transformers/all-MiniLM-L6-v2": ("BertModel", "text"),
    "distilbert/distilbert-base-uncased": ("DistilBertModel", "text"),
    "sentence-transformers/all-mpnet-base-v2": ("MPNetModel", "text"),
    "distilbert/distilgpt2": ("GPT2Model", "text"),
    "google-t5/t5-small": ("T5EncoderModel", "text"),
    "facebook/dinov2-small": ("Dinov2Model", "photo"),
}


def text_inputs(batch, length):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, length * 2 // 3 :] = 0
    return {"input_ids": torch.randint(3, 99, (batch, length)), "attention_mask": mask}


# A length of 40 reaches the logarithmic buckets of MPNet's and T5's relative positions.
INPUTS = {
    "text": lambda: text_inputs(2, 40),
    "image": lambda: {"pixel_values": torch.randn(2, 3, 32, 32)},
    "photo": lambda: {"pixel_values": torch.randn(1, 3, 224, 224)},
    "sound": lambda: {"input_values": torch.randn(2, 2000)},
}


def forms(quick, full):
    """Under `make test`, each quick model takes one of the two forms."""
    return [
        pytest.param(
            name,
            decompose,
            id=f"{name}-{'decomposed' if decompose else 'raw'}",
            marks=[] if name in quick and decompose == (k % 4 == 0) else [pytest.mark.full],
        )
        for k, name in enumerate([*quick, *full])
        for decompose in (False, True)
    ]


def seeded(kind, config):
    """Norms and biases start as ones and zeros, which would hide faults."""
    torch.manual_seed(0)
    kind = getattr(transformers, kind)
    model = kind(kind.config_class(**config))
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1 and tensor.is_floating_point():
            tensor += torch.rand_like(tensor) * 0.2 - ("running_var" not in name) * 0.1
    return model.eval()


def fair_atol(model, inputs):
    """The default, or four times the distance of PyTorch's own f32 from its f64."""
    wide = {name: x.double() if x.is_floating_point() else x for name, x in inputs.items()}
    exact = pt2.outputs_of(copy.deepcopy(model).double(), (), wide)
    pairs = zip(pt2.outputs_of(model, (), inputs), exact, strict=True)
    return max(1e-5, *(4 * np.abs(a - b).max() for a, b in pairs))


def check(tank, tmp_path, model, inputs, decompose, *options, dynamic=None):
    archive = pt2.save(pt2.export(model, (), inputs, dynamic), tmp_path / "model.pt2", decompose)
    pt2.assert_passes(tank, archive, pt2.outputs_of(model, (), inputs), *options)
    return archive


@pytest.mark.parametrize(("name", "decompose"), forms(SEEDED, MORE_SEEDED))
def test_seeded_models(tank, tmp_path, name, decompose):
    kind, config, inputs = (SEEDED | MORE_SEEDED)[name]
    model, inputs = seeded(kind, config), INPUTS[inputs]()
    if name in MORE_SEEDED:
        check(tank, tmp_path, model, inputs, decompose, "--atol", fair_atol(model, inputs))
        return
    if "input_ids" not in inputs:
        check(tank, tmp_path, model, inputs, decompose)
        return
    # The same archive then takes another batch and length.
    sizes = {0: Dim.AUTO, 1: Dim.AUTO}
    archive = check(tank, tmp_path, model, inputs, decompose, dynamic=dict.fromkeys(inputs, sizes))
    others = text_inputs(1, 70) if FULL else text_inputs(3, 5)
    options = save_arrays(tmp_path, "input", pt2.arrays_of(others))
    goldens = pt2.outputs_of(model, (), others)
    assert not pt2.import_with_goldens(tank, archive, goldens, *options)
    if FULL or name == "bert":
        tank("run", "model")


@pytest.mark.full
@pytest.mark.parametrize("repository", TRAINED)
def test_trained_models(tank, tmp_path, repository):
    kind, inputs = TRAINED[repository]
    model = getattr(transformers, kind).from_pretrained(repository).eval()
    model.config.use_cache = False
    torch.manual_seed(0)
    inputs = INPUTS[inputs]()
    if "input_ids" in inputs:
        tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        rows = ["Hello, World!", "A driver can be fast and wrong, so each night we ask it again."]
        batch = tokenizer(rows, padding=True, return_tensors="pt")
        inputs = {name: batch[name] for name in inputs}
    check(tank, tmp_path, model, inputs, False, "--atol", fair_atol(model, inputs))


DLRM = {"tables": [300, 7, 1000], "bottom": [5, 16, 8], "top": [12, 1]}
DLRMS = {
    "dot": {},
    "qr": {"qr": "mult"},
    "md": {"md_alpha": 0.3},
    "weighted": {"weighted": True},
    "cat": {"interaction": "cat", "qr": "concat"},
    "itself": {"interaction": "itself"},
}
TORCHREC = {
    "torchrec": {},
    "dcn": {"interaction": "dcn", "cross_layers": 2, "cross_rank": 4},
    "projection": {"interaction": "projection", "branch1": [16], "branch2": [24]},
}


@pytest.mark.parametrize(("name", "decompose"), forms(DLRMS, TORCHREC))
def test_dlrm_variants(tank, tmp_path, name, decompose):
    torch.manual_seed(0)
    if name in DLRMS:
        module, forward = zoo_torch.dlrm(DLRM | DLRMS[name])
        offsets = torch.tensor([0, 2, 2, 7])
        sparse = [x for n in DLRM["tables"] for x in (torch.randint(n, (9,)), offsets.clone())]
    else:
        module, forward = zoo_torch.dlrm_torchrec(DLRM | TORCHREC[name])
        sparse = [torch.randint(7, (24,)), torch.arange(0, 25, 2)]
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.3)
    model, args = pt2.Function(forward, module), (torch.randn(4, 5), *sparse)
    archive = pt2.save(pt2.export(model, args), tmp_path / "model.pt2", decompose)
    pt2.assert_passes(tank, archive, pt2.outputs_of(model, args))


@pytest.mark.parametrize("decompose", [False, pytest.param(True, marks=pytest.mark.full)])
def test_pytorchs_own_layers(tank, tmp_path, decompose):
    torch.manual_seed(0)
    layers = [
        nn.LSTM(4, 6, 2, bidirectional=True, batch_first=True, proj_size=3),
        nn.GRU(4, 5, bias=False),
        nn.RNN(4, 3),
        nn.RNN(4, 3, nonlinearity="relu", bidirectional=True),
        nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
    ]
    cells = [nn.LSTMCell(4, 3), nn.GRUCell(4, 3), nn.RNNCell(4, 3), nn.RNNCell(4, 3, False, "relu")]
    attention = nn.MultiheadAttention(4, 2, add_bias_kv=True)

    def forward(x, hidden):
        results = [layer(x) for layer in layers] + [cell(x[0]) for cell in cells]
        return results, attention(x, x, x, key_padding_mask=hidden)

    model = pt2.Function(forward, *layers, *cells, attention)
    args = torch.randn(2, 3, 4), torch.tensor([[False, True]] * 3)
    archive = pt2.save(pt2.export(model, args), tmp_path / "model.pt2", decompose)
    pt2.assert_passes(tank, archive, pt2.outputs_of(model, args))
