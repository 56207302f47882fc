"""Trained models as users bring them: each function gives a module and its arguments."""

from functools import partial

import torch
import transformers
from torch import nn

from support.pt2 import Function

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = (
    "A driver can be fast and wrong, so each night we ask it the same questions again. "
    "Its answers are compared with those of a slower and more careful machine. Small differences "
    "are expected, since sums may be taken in any order, and each step rounds its result. "
    "A large difference means that a kernel is wrong, and somebody has to find out which. "
    "That used to take a week of reading shaders. The capital of France is Paris, the capital of "
    "Italy is Rome, and water boils at 100 degrees. Nobody reads a dashboard that is always red, "
    "and nobody should trust one that is always green."
)


def token_ids(repository, length):
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    ids = tokenizer(TEXT * 2, return_tensors="pt", truncation=True, max_length=length).input_ids
    assert ids.shape == (1, length)
    return ids


def photo():
    """Smooth shapes with some grain, which a vision model takes more like a photo than noise."""
    generator = torch.Generator().manual_seed(0)
    coarse = torch.randn(1, 3, 7, 7, generator=generator)
    grain = torch.randn(1, 3, 224, 224, generator=generator)
    return nn.functional.interpolate(coarse, size=224, mode="bicubic") + 0.1 * grain


class Int8Linear(nn.Module):
    """A linear layer whose weights are 8-bit integers, with a scale for each row."""

    def __init__(self, linear):
        super().__init__()
        scale = linear.weight.detach().abs().amax(1, keepdim=True) / 127
        self.register_buffer("scale", scale)
        self.register_buffer("weight", (linear.weight.detach() / scale).round().to(torch.int8))

    def forward(self, x):
        return nn.functional.linear(x, self.weight.to(x.dtype) * self.scale)


def load_smollm2(dtype=torch.float32):
    return transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=dtype).eval()


def logits_of(model):
    return Function(lambda ids: model(ids, use_cache=False).logits, model)


def smollm2(dtype):
    return logits_of(load_smollm2(dtype)), (token_ids(SMOLLM2, 128),)


def smollm2_int8():
    model = load_smollm2()
    for parent in list(model.model.layers.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child))
    return logits_of(model), (token_ids(SMOLLM2, 128),)


def smollm2_step():
    """One token after a prompt of 31, with the cache as an input and as an output."""
    model, ids = load_smollm2(), token_ids(SMOLLM2, 32)

    def stacked(cache):
        return torch.stack([torch.stack([layer.keys, layer.values]) for layer in cache.layers])

    def step(token, past):
        cache = transformers.DynamicCache()
        for index, (keys, values) in enumerate(past):
            cache.update(keys, values, index)
        result = model(token, past_key_values=cache, use_cache=True)
        return result.logits, stacked(result.past_key_values)

    with torch.no_grad():
        past = stacked(model(ids[:, :-1], use_cache=True).past_key_values)
    return Function(step, model), (ids[:, -1:].clone(), past)


def minilm_f16():
    repository = "sentence-transformers/all-MiniLM-L12-v2"
    model = transformers.BertModel.from_pretrained(repository, dtype=torch.float16).eval()
    return Function(lambda ids: model(ids).to_tuple(), model), (token_ids(repository, 128),)


def whisper_encoder():
    repository = "openai/whisper-tiny"
    model = transformers.WhisperModel.from_pretrained(repository).encoder.eval()
    seconds = torch.arange(5 * 16000) / 16000
    chirp = 0.3 * torch.sin(2 * torch.pi * (200 + 150 * seconds) * seconds)
    extract = transformers.AutoFeatureExtractor.from_pretrained(repository)
    features = extract(chirp.numpy(), sampling_rate=16000, return_tensors="pt").input_features
    return Function(lambda x: model(x).last_hidden_state, model), (features,)


def dinov2():
    model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    return Function(lambda x: model(x).to_tuple(), model), (photo(),)


def t5(dtype=torch.float32):
    repository = "google-t5/t5-small"
    model = transformers.T5ForConditionalGeneration.from_pretrained(repository, dtype=dtype).eval()
    ids = token_ids(repository, 70)

    def forward(source, target):
        return model(source, decoder_input_ids=target, use_cache=False).logits

    return Function(forward, model), (ids, ids[:, :20].clone())


def resnet_50():
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    return Function(lambda x: model(x).logits, model), (photo(),)


TRAINED = {
    "smollm2-f32": partial(smollm2, torch.float32),
    "smollm2-f16": partial(smollm2, torch.float16),
    "smollm2-bf16": partial(smollm2, torch.bfloat16),
    "smollm2-int8": smollm2_int8,
    "smollm2-step": smollm2_step,
    "minilm-f16": minilm_f16,
    "whisper-encoder": whisper_encoder,
    "dinov2": dinov2,
    "t5": t5,
    "resnet-50": resnet_50,
}


def tiny_llama(dtype):
    """SmolLM2's architecture, seeded and small enough for every test run."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 192, "intermediate_size": 256, "vocab_size": 300}
    config = transformers.LlamaConfig(
        **sizes, num_hidden_layers=2, num_attention_heads=3, num_key_value_heads=1
    )
    config.initializer_range = 0.08
    model = transformers.LlamaForCausalLM(config).to(dtype).eval()
    return logits_of(model), (torch.randint(300, (1, 16)),)
