"""Tiny seeded language models of transformers, one for each way that a cache is used."""

import torch
import transformers

SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 64,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}
WINDOW = {"sliding_window": 4}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1, 2, 3, 4], "long_factor": [2, 3, 4, 5]}

# transformers' name for each, perhaps with a "-variant", and the settings that it needs.
ARCHITECTURES = {
    **dict.fromkeys(
        ["gpt2", "llama", "qwen2", "qwen3", "gemma", "phi", "phi3", "gpt_neox", "gpt_bigcode"], {}
    ),
    **dict.fromkeys(
        ["bloom", "falcon", "mpt", "olmo2", "starcoder2", "cohere", "granite", "stablelm"], {}
    ),
    **dict.fromkeys(["mistral", "gemma2", "gemma3_text"], WINDOW),
    "llama-dynamic": {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}},
    "phi3-long": {"original_max_position_embeddings": 32, "rope_parameters": LONG_ROPE},
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 32, "pad_token_id": 1},
    "gptj": {"rotary_dim": 4},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 4},
    "mixtral": {"num_local_experts": 4},
    "qwen3_moe": EXPERTS,
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2, **WINDOW},
    "deepseek_v3": {
        **dict.fromkeys(["kv_lora_rank", "q_lora_rank", "v_head_dim"], 8),
        **dict.fromkeys(["qk_rope_head_dim", "qk_nope_head_dim"], 8),
        **dict.fromkeys(["n_routed_experts", "num_key_value_heads"], 4),
        **dict.fromkeys(["n_group", "num_experts_per_tok"], 2),
        **dict.fromkeys(["topk_group", "first_k_dense_replace"], 1),
        "moe_intermediate_size": 16,
    },
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mamba": {"state_size": 4},
    "mamba2": {"num_heads": 8, "state_size": 4, "n_groups": 1, "chunk_size": 4},
    "falcon_h1": {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_state": 4, "mamba_chunk_size": 4},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 2},
    "qwen3_next": {
        **EXPERTS,
        **dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim"], 8),
        **dict.fromkeys(["linear_num_key_heads", "linear_num_value_heads"], 2),
        "shared_expert_intermediate_size": 16,
        "layer_types": ["linear_attention", "full_attention"],
    },
}


def tiny(name, dtype=torch.float32, **settings):
    """Its matrices keep the size of what they multiply, so that each position and head matters."""
    kind = name.partition("-")[0]
    known = transformers.AutoConfig.for_model(kind)
    sizes = {
        key: size for key, size in SIZES.items() if key in {*vars(known), *known.attribute_map}
    }
    config = transformers.AutoConfig.for_model(kind, **sizes | ARCHITECTURES[name] | settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for role, weight in model.named_parameters():
        if weight.dim() > 1 and "A_log" not in role:
            torch.nn.init.normal_(weight, std=weight.shape[-1] ** -0.5)
    return model.to(dtype).eval()
