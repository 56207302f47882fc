"""The llama family against transformers, and its blocks against gguf's quantizer."""

import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from gguf import quants

from support import Tank, llama, zoo
from support.upstream import as_numbers, check_upstream

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
CASES = [{"name": "text", "text": "the cat and a hat"}, {"name": "full", "length": 39, "steps": 2}]


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def compared(exported, model):
    """Each golden, with what the model gives in its place, its tolerance and its bound."""
    for case in exported.cases:
        for step, outputs in zip(case.steps, llama.run_steps(model, case), strict=True):
            for k, golden in enumerate(step.goldens):
                if golden is not None:
                    where = f"{step.name}, output {k}"
                    yield as_numbers(golden), outputs[k], step.tolerances[k], step.bounds[k], where


def check_goldens(exported, original):
    spec = exported.outline["provenance"]["spec"]
    model = llama.in_form(original, spec)
    # transformers in f32 must pass, like any healthy device.
    for golden, got, tolerance, bound, where in compared(exported, model):
        np.testing.assert_allclose(got, golden, **tolerance, err_msg=where)
        assert rms(got - golden) <= bound, where
    # A golden differs from f64 only by the rounding of the angles, and of a cache that was stored.
    for golden, exact, _, bound, where in compared(exported, llama.to_f64(model)):
        has_narrow_cache = "dtype" in spec and not where.endswith("step 0, output 0")
        assert rms(exact - golden) <= (0.4 * bound if has_narrow_cache else 1e-6 * rms(exact)), (
            where
        )
    for case in exported.cases:
        for step, following in zip(case.steps, case.steps[1:], strict=False):
            assert following.inputs[0].tolist() == [[step.goldens[0].argmax()]]


def check_blocks(exported, original):
    blocks = llama.BLOCKS[exported.outline["provenance"]["spec"]["quantization"]]
    for name, parameter in original.named_parameters():
        if parameter.dim() == 2:
            got = llama.ggml_blocks(exported.weights[name], exported.weights[f"{name}_scale"])
            assert np.array_equal(got, quants.quantize(parameter.detach().numpy(), blocks)), name


@torch.no_grad()
def check_drift(exported, original):
    provenance = exported.outline["provenance"]
    prompt = max((case.steps[0].inputs[0] for case in exported.cases), key=np.size)
    exact, moved = (
        model(torch.from_numpy(prompt)).logits[0].double().log_softmax(-1)
        for model in (original, llama.in_form(original, provenance["spec"]))
    )
    agreement = (exact.argmax(1) == moved.argmax(1)).double().mean().item()
    divergence = (exact.exp() * (exact - moved)).sum(1).mean().item()
    assert provenance["quantization"] == {
        "scheme": provenance["spec"]["quantization"],
        "tokens": prompt.size,
        "top_token_agreement": pytest.approx(agreement),
        "kl_divergence": pytest.approx(divergence, rel=1e-2),
    }


def check_model(exported, original):
    check_goldens(exported, original)
    if "quantization" in exported.outline["provenance"]["spec"]:
        check_blocks(exported, original)
        check_drift(exported, original)


# ---- The zoo


@pytest.fixture(scope="module")
def llama_tiny(tmp_path_factory):
    """The f32 form's weights are those that every form is made from."""
    folder = tmp_path_factory.mktemp("llama-tiny")
    exported = zoo.generate(Tank(folder / "tank"), "llama-tiny", folder)
    model = llama.of_config(**exported.outline["provenance"]["spec"]["config"])
    model.load_state_dict(
        {name: torch.tensor(exported.weights[name]) for name in model.state_dict()}
    )
    return model


@pytest.mark.parametrize("name", [name for name in zoo.LLAMAS if name in zoo.DEFAULT])
def test_seeded_models(tank, tmp_path, llama_tiny, name):
    check_model(zoo.generate(tank, name, tmp_path), llama_tiny)


def smollm2():
    return transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)


@pytest.mark.full
@pytest.mark.parametrize("name", zoo.LANGUAGE)
def test_trained_models(tank, tmp_path, name):
    exported = zoo.generate(tank, name, tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    for case, given in zip(
        exported.cases, exported.outline["provenance"]["spec"]["cases"], strict=True
    ):
        assert case.steps[0].inputs[0].tolist() == [tokenizer(given["text"]).input_ids]
    check_model(exported, smollm2())


@pytest.mark.full
@pytest.mark.parametrize("name", zoo.LANGUAGE)
def test_iree_runs_the_trained_models(tank, name):
    tank("gen", name)
    options = "--case", "capital", "--backend", "iree-cpu", "--repeat", 0, "--timeout", 1800
    assert [result["status"] for result in tank.json("run", name, *options)["results"]] == ["pass"]


# ---- Checkpoints


def folder_spec(tmp_path, **keys):
    return zoo.write_spec(tmp_path, **{"family": "llama", "folder": "saved", "cases": CASES} | keys)


def edit_config(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


LLAMA3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA3 |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 32}
# The model's settings, how it is saved, and the spec's keys.
CHECKPOINTS = {
    "untied-sharded": ({}, {"max_shard_size": "100kB"}, {}),
    "tied-q4": ({"tie_word_embeddings": True}, {}, {"quantization": "q4"}),
    "biases-wide-heads": ({"attention_bias": True, "mlp_bias": True, "head_dim": 24}, {}, {}),
    "llama3": ({"rope_parameters": LLAMA3, "num_key_value_heads": 1, "rms_norm_eps": 0.1}, {}, {}),
    "qwen2-untied": ({"model_type": "qwen2", "num_key_value_heads": 4}, {}, {}),
    "qwen2-tied-sharded-f16": (
        {"model_type": "qwen2", "tie_word_embeddings": True},
        {"max_shard_size": "100kB"},
        {"dtype": "f16"},
    ),
}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_checkpoints(tank, tmp_path, name):
    settings, options, keys = CHECKPOINTS[name]
    model = llama.tiny(**settings)
    tokenizer = llama.save(model, tmp_path / "saved", **options)
    assert (tmp_path / "saved/model.safetensors").exists() != bool(options)
    exported = zoo.generate(tank, folder_spec(tmp_path, **keys), tmp_path)
    assert exported.cases[0].steps[0].inputs[0].tolist() == [tokenizer.encode(CASES[0]["text"]).ids]
    check_model(exported, model)


def test_a_checkpoint_as_transformers_4_saved_it(tank, tmp_path):
    rope = {"rope_type": "linear", "factor": 2.0, "rope_theta": 300.0}
    model = llama.tiny(tie_word_embeddings=True, rope_parameters=rope)
    folder = tmp_path / "saved"
    llama.save(model, folder)
    (folder / "model.safetensors").unlink()
    state = {name: x.bfloat16() for name, x in model.state_dict().items()}
    model.load_state_dict(state)
    state["model.layers.0.self_attn.rotary_emb.inv_freq"] = model.model.rotary_emb.inv_freq
    torch.save(state, folder / "pytorch_model.bin")
    old = {"rope_parameters": None, "rope_scaling": {"type": "linear", "factor": 2}}
    edit_config(folder, **old, rope_theta=300, head_dim=None)
    check_model(zoo.generate(tank, folder_spec(tmp_path), tmp_path), model)


@pytest.mark.parametrize("scheme", llama.BLOCKS)
def test_blocks_at_their_edges(tank, tmp_path, scheme):
    model = llama.tiny()
    rows = model.lm_head.weight.data
    rows[0] = 0
    rows[1, :2] = torch.tensor([5.0, -5.0])
    rows[2] = torch.arange(64) - 31.5
    rows[3] = torch.cat([torch.tensor([127.0]), torch.arange(63) - 30.5])
    rows[4] *= 1e-7
    llama.save(model, tmp_path / "saved")
    check_blocks(zoo.generate(tank, folder_spec(tmp_path, quantization=scheme), tmp_path), model)


@pytest.mark.parametrize("keys", [{"quantization": "q4"}, {"quantization": "q8", "dtype": "bf16"}])
def test_upstream_runs_a_qwen2(tank, tmp_path, keys):
    llama.save(llama.tiny("qwen2", num_hidden_layers=1), tmp_path / "saved")
    check_upstream(zoo.generate(tank, folder_spec(tmp_path, cases=CASES[:1], **keys), tmp_path))


# ---- Generating text


def assert_generates_as(tank, name, model, tokenizer, text, count):
    prompt = torch.tensor([tokenizer.encode(text)])
    tokens = model.generate(prompt, max_new_tokens=count, do_sample=False)[0, prompt.numel() :]
    [result] = tank.json("run", name, "--text", text, "--generate", count)["results"]
    assert result["tokens"] == tokens.tolist()
    is_stop = np.isin(tokens, model.generation_config.eos_token_id)
    assert result["text"] == tokenizer.decode(tokens[~is_stop])
    return result["tokens"]


def test_generating_gives_transformers_tokens_and_ends_where_it_does(tank, tmp_path):
    model, folder = llama.tiny(), tmp_path / "saved"
    llama.save(model, folder)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    tank("gen", folder_spec(tmp_path))
    tokens = assert_generates_as(tank, "mine", model, tokenizer, "the cat", 12)
    assert len(set(tokens)) > 3

    model.generation_config.eos_token_id = [259, tokens[3]]
    llama.save(model, folder)
    tank("gen", folder_spec(tmp_path))
    assert len(assert_generates_as(tank, "mine", model, tokenizer, "the cat", 12)) <= 4


@pytest.mark.full
def test_smollm2_generates_transformers_tokens(tank):
    tank("gen", "smollm2-135m")
    model, tokenizer = smollm2(), transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    chat = [{"role": "user", "content": "What is 12 + 30?"}]
    question = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    for text in "The capital of France is", "def fibonacci(n):\n", question:
        assert_generates_as(tank, "smollm2-135m", model, tokenizer, text, 32)


# ---- Refusals


@pytest.fixture(scope="module")
def saved_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    llama.save(llama.tiny(), folder)
    return folder


@pytest.fixture
def saved(saved_once, tmp_path):
    return shutil.copytree(saved_once, tmp_path / "saved")


LACKING = {
    'model_type is "mistral"': {"model_type": "mistral"},
    'architectures is "LlamaForTokenClassification"': {
        "architectures": ["LlamaForTokenClassification"]
    },
    'hidden_act is "gelu"': {"hidden_act": "gelu"},
    'rope_type is "yarn"': {"rope_parameters": {"rope_type": "yarn", "factor": 4}},
    'rope_type is "dynamic"': {"rope_scaling": {"type": "dynamic", "factor": 4}},
    "partial_rotary_factor is 0.5": {"partial_rotary_factor": 0.5},
    "rope_interleaved is true": {"rope_interleaved": True},
    "use_sliding_window is true": {"model_type": "qwen2", "use_sliding_window": True},
    "sliding_window is 8": {"sliding_window": 8},
    'layer_types is "sliding_attention"': {"layer_types": ["full_attention", "sliding_attention"]},
    "is_causal is false": {"is_causal": False},
    "quantization_config is": {"quantization_config": {"quant_method": "gptq"}},
    "a multiple of num_key_value_heads": {"num_key_value_heads": 3},
    "hidden_size must be a whole number": {"hidden_size": "64"},
    "no weight model.layers.0.self_attn.q_proj.bias": {"attention_bias": True},
    "has model.layers.1.": {"num_hidden_layers": 1},
    "an lm_head.weight of its own": {"tie_word_embeddings": True},
}


@pytest.mark.parametrize("cause", LACKING)
def test_an_option_that_it_lacks_is_refused_by_name(tank, tmp_path, saved, cause):
    edit_config(saved, **LACKING[cause])
    assert cause in tank("gen", folder_spec(tmp_path), status=2).stderr


WRONG = {
    "room for 41 tokens, of which the prompt has 39, but the cache holds 40": {
        "cases": [{"length": 39, "steps": 3}]
    },
    "the prompt has no tokens": {"cases": [{"text": ""}]},
    "only one of": {"cases": [{"text": "a", "length": 1}]},
    "259": {"cases": [{"tokens": [1, 260]}]},
    "capacity": {"capacity": 41},
    "q8": {"quantization": "int8"},
    'did you mean "factor"': {
        "folder": None,
        "config": llama.SIZES | {"rope_scaling": {"rope_type": "linear", "factr": 2}},
    },
    "a multiple of 32 long, not 48": {
        "folder": None,
        "config": llama.SIZES | {"hidden_size": 48},
        "quantization": "q8",
    },
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_spec_is_refused(tank, tmp_path, saved, cause):
    assert cause in tank("gen", folder_spec(tmp_path, **WRONG[cause]), status=2).stderr


@pytest.mark.parametrize(
    ("value", "keys", "cause"),
    [
        (np.nan, {}, "a weight may be damaged"),
        (np.nan, {"quantization": "q4"}, "lm_head.weight cannot be quantized"),
        (1e6, {"dtype": "f16"}, "may overflow f16"),
    ],
)
def test_weights_that_give_no_numbers_are_refused(tank, tmp_path, saved, value, keys, cause):
    state = safetensors.torch.load((saved / "model.safetensors").read_bytes())
    state["lm_head.weight"][3, 5] = value
    safetensors.torch.save_file(state, saved / "model.safetensors")
    assert cause in tank("gen", folder_spec(tmp_path, **keys), status=2).stderr
