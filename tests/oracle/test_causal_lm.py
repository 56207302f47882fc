"""tank_zoo.add_causal_lm: transformers judges the logits, and the tokens that tank generates."""

import re

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import tank_zoo
from support import BINARY
from support.causal_lms import ARCHITECTURES, tiny
from support.foreign import save_arrays
from support.zoo import sampled

pytestmark = pytest.mark.filterwarnings("error::tank_zoo.TankWarning")

PROMPT = [5, 9, 33, 2, 70, 41, 8]  # Longer than a sliding window.


@pytest.fixture(autouse=True)
def command(tank, monkeypatch):
    monkeypatch.setenv("TANK_HOME", str(tank.home))
    monkeypatch.setenv("TANK_BINARY", str(BINARY))


def assert_passes(tank, *options):
    assert {result["status"] for result in tank.json("run", "m", *options)["results"]} == {"pass"}


def greedy(model, ids, count):
    """Without any cache."""
    for _ in range(count):
        ids = [*ids, int(model(torch.tensor([ids]), use_cache=False).logits[0, -1].argmax())]
    return ids[-count:]


def generate(tank, count, *prompt):
    [result] = tank.json("run", "m", "--generate", count, "--repeat", 0, *prompt)["results"]
    return result


@pytest.mark.parametrize("name", sampled(ARCHITECTURES, ["mistral"]))
def test_an_architecture_passes_and_continues_as_transformers_does(tank, tmp_path, name):
    model = tiny(name)
    tank_zoo.add_causal_lm("m", model, prompts=[PROMPT, PROMPT[:1]], capacity=16)
    assert_passes(tank)
    takes_one = tank.json("show", "m")["inputs"][0]["shape"] == [1, 1]
    prompt = [17] if takes_one else [17, 4, 90, 61, 3]
    inputs = save_arrays(tmp_path, "input", [np.int64([prompt]), np.int64(0)])
    count = 17 - len(prompt)  # The cache ends up full.
    assert generate(tank, count, *inputs)["tokens"] == greedy(model, prompt, count)


@pytest.mark.full
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_half_precision_passes(tank, name, dtype):
    tank_zoo.add_causal_lm("m", tiny(name, dtype))
    assert_passes(tank, "--check", "kernels")


def byte_level_tokenizer():
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(["the quick brown fox jumps over the lazy dog"] * 2)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer)


def test_a_folder_brings_its_tokenizer_and_stop_ids(tank, tmp_path):
    tokenizer, text = byte_level_tokenizer(), "the lazy fox"
    model = tiny("llama", vocab_size=len(tokenizer))
    tokens = greedy(model, tokenizer(text).input_ids, 4)
    assert tokens[-1] not in tokens[:-1]
    model.generation_config.eos_token_id = [tokens[-1]]
    model.save_pretrained(tmp_path / "saved")
    tokenizer.save_pretrained(tmp_path / "saved")

    tank_zoo.add_causal_lm("m", tmp_path / "saved")
    assert_passes(tank, "--dump", tmp_path / "dump")
    [ends] = tmp_path.glob("dump/step_1/*find_ends.txt")
    assert ends.read_text().count("until") >= 6  # Each layer's attention stops at the last token.
    result = generate(tank, 12, "--text", text)
    assert (result["tokens"], result["text"]) == (tokens, tokenizer.decode(tokens[:-1]))
    assert "scatter" not in tank.json("show", "m")["provenance"]["lowered"]
    assert "holds 64" in tank("run", "m", "--text", "z" * 65, status=2).stderr


@pytest.mark.full
def test_a_tokenizer_that_tank_cannot_read_is_left_out(tank):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "b": 1}, "a"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words)
    with pytest.warns(tank_zoo.TankWarning, match="tokenizer is left out.*WordLevel"):
        tank_zoo.add_causal_lm("m", tiny("gpt2"), tokenizer, prompts=["b"])
    assert_passes(tank)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"capacity": 65}, "the model has 64 positions"),
        ({"capacity": 8, "prompts": [PROMPT]}, "prompt 1 has 7 tokens, but with 3 steps"),
        ({"prompts": [PROMPT, []]}, "prompt 2 has 0 tokens"),
        ({"prompts": [[96]]}, "outside the vocabulary of 96"),
        ({"prompts": ["Hello"]}, "needs a tokenizer"),
        ({"steps": 0}, "steps must be from 1"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        tank_zoo.add_causal_lm("m", tiny("llama"), **keywords)


def test_a_model_that_computes_something_else_with_a_fixed_cache_is_refused(tank):
    def count_keys(module, args, kwargs, output):
        output.logits[..., 0] += kwargs["cache"].layers[0].keys.shape[2] if kwargs["cache"] else 0

    model = tiny("llama")
    model.register_forward_hook(count_keys, with_kwargs=True)
    with pytest.raises(ValueError, match="does not work with a cache of fixed capacity"):
        tank_zoo.add_causal_lm("m", model)
    assert tank.json("ls")["artifacts"] == []


@pytest.mark.full
@pytest.mark.parametrize("source", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_trained_model_writes_what_transformers_does(tank, capsys, source):
    tank_zoo.add_causal_lm("m", source, capacity=128)
    assert re.search(r"Calibrating.*evaluation \d+ of \d+", capsys.readouterr().err)
    assert_passes(tank, "--repeat", 0)
    text, tokenizer = "The capital of France is", transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    result = generate(tank, 16, "--text", text)
    tokens = greedy(model, tokenizer(text).input_ids, len(result["tokens"]))
    assert result["tokens"] == tokens and len(tokens) > 8
    assert result["text"] == tokenizer.decode(tokens, skip_special_tokens=True)
