"""Llama and Qwen2 as transformers has them, with weights as gguf quantizes them."""

import copy

import numpy as np
import torch
import transformers
from gguf import GGMLQuantizationType, quants
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

BLOCKS = {"q8": GGMLQuantizationType.Q8_0, "q4": GGMLQuantizationType.Q4_0}
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
SIZES = {"vocab_size": 260, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 40}


def of_config(model_type="llama", **settings):
    config = transformers.AutoConfig.for_model(model_type, **settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def tiny(model_type="llama", **settings):
    """Every bias and gain matters."""
    torch.manual_seed(0)
    model = of_config(model_type, **SIZES | settings)
    for parameter in model.parameters():
        is_matrix = parameter.dim() == 2
        torch.nn.init.normal_(parameter, std=parameter.shape[1] ** -0.5 if is_matrix else 1)
    return model


def save(model, folder, **options):
    """With a tokenizer of single bytes and a few pairs."""
    model.save_pretrained(folder, **options)
    merges = [("t", "h"), ("th", "e"), ("Ġ", "a")]
    tokens = sorted(pre_tokenizers.ByteLevel.alphabet()) + ["".join(pair) for pair in merges]
    tokenizer = Tokenizer(models.BPE({token: k for k, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def in_form(model, spec):
    """A copy in f32, with the numbers that the spec's `dtype` and `quantization` leave."""
    model = copy.deepcopy(model).float()
    blocks = BLOCKS.get(spec.get("quantization"))
    for parameter in model.parameters():
        if blocks and parameter.dim() == 2:
            packed = quants.quantize(parameter.detach().numpy(), blocks)
            parameter.data = torch.from_numpy(quants.dequantize(packed, blocks))
        parameter.data = parameter.data.to(DTYPES[spec.get("dtype", "f32")]).float()
    return model


def to_f64(model):
    """transformers' own norm goes through f32 whatever its input is."""
    for module in list(model.modules()):
        for name, norm in module.named_children():
            if type(norm).__name__.endswith("RMSNorm"):
                exact = torch.nn.RMSNorm(len(norm.weight), norm.variance_epsilon)
                exact.weight = norm.weight
                setattr(module, name, exact)
    return model.double()


@torch.no_grad()
def run_steps(model, case):
    """Each step's outputs, in the order of the llama family's."""
    cache, results = transformers.DynamicCache(config=model.config), []
    for step in case.steps:
        assert step.inputs[1] == cache.get_seq_length()
        ids = torch.from_numpy(step.inputs[0])
        logits = model(ids, cache=cache, logits_to_keep=1).logits
        caches = [x for layer in cache.layers for x in (layer.keys, layer.values)]
        results.append([x[0].double().numpy() for x in (logits, *caches)])
    return results


def ggml_blocks(values, scales):
    """tank's two tensors as ggml's bytes. Byte k of a Q4_0 block holds elements k and k + 16."""
    values = np.asarray(values).view("u1")
    if values.shape[-1] == 16:
        nibbles = np.stack([values & 15, values >> 4], -1).reshape(*scales.shape, 32)
        values = nibbles[..., :16] | nibbles[..., 16:] << 4
    return np.concatenate([scales[..., None].view("u1"), values], -1).reshape(len(scales), -1)
