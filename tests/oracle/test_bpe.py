"""tank's byte-level BPE against the `tokenizers` library."""

import inspect
import json
import random
import subprocess

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers.pre_tokenizers import ByteLevel, Digits, Sequence, Split
from tokenizers.processors import TemplateProcessing

from support import ROOT, rounds
from support.texts import texts

# What the patterns that split words tell apart, and the texts of added tokens.
FRAGMENTS = [
    *" \t\r\n\xa0\u3000'.,-_a1²Ⅷéſ中",
    " ",
    "  ",
    "\r\n",
    "'s",
    "'LL",
    "'re",
    "'D",
    "12345",
]
FRAGMENTS += ["word", "e\u0301", "<|im_end|>", "<|endoftext|>", "<a>", "<a>b", "<l>", "<r>", "\x04"]


def samples(count):
    chance = random.Random(count)
    joined = ("".join(chance.choices(FRAGMENTS, k=chance.randint(1, 9))) for _ in range(count))
    return [*texts(count), *joined]


def apply(tmp_path, definition, requests):
    (tmp_path / "tokenizer.json").write_text(definition)
    (tmp_path / "requests.json").write_text(json.dumps(requests))
    command = [ROOT / "build/tokenize", "tokenizer.json", "requests.json"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)


def assert_agrees(tmp_path, definition, rows):
    """On the texts' ids, on those ids' texts, and on ids that cut characters in pieces."""
    judge = Tokenizer.from_str(definition)
    ids = [encoded.ids for encoded in judge.encode_batch(rows)]
    chance, size = random.Random(0), judge.get_vocab_size()
    lists = ids + [[chance.randrange(min(size, 400)) for _ in range(6)] for _ in rows]
    lists += [row[1:-1] + [size + 1] for row in ids]
    done = apply(tmp_path, definition, rows + lists)
    assert done.returncode == 0, done.stderr
    expected = ids + judge.decode_batch(lists, skip_special_tokens=False)
    for request, got, wanted in zip(rows + lists, json.loads(done.stdout), expected, strict=True):
        assert got == wanted, request


def published(repository):
    with open(hf_hub_download(repository, "tokenizer.json")) as file:
        return file.read()


@pytest.mark.parametrize(
    "repository",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        pytest.param("openai-community/gpt2", marks=pytest.mark.full),
        pytest.param("FacebookAI/roberta-base", marks=pytest.mark.full),
    ],
)
def test_published_tokenizers(tmp_path, repository):
    definition = published(repository)
    if "roberta" in repository:
        assert b"post_processor is RobertaProcessing" in apply(tmp_path, definition, []).stderr
    else:
        assert_agrees(tmp_path, definition, samples(rounds(500, 10000)))


@pytest.fixture(scope="module")
def trained():
    """It learns from texts that are not split, so its tokens show any split that is missed."""
    judge = Tokenizer(models.BPE())
    judge.pre_tokenizer = ByteLevel(add_prefix_space=False, use_regex=False)
    judge.decoder = decoders.ByteLevel()
    options = {"initial_alphabet": ByteLevel.alphabet(), "show_progress": False}
    judge.train_from_iterator(samples(1000), trainers.BpeTrainer(vocab_size=3000, **options))
    return judge.to_str()


def split_by(pattern):
    unsplit = ByteLevel(add_prefix_space=False, use_regex=False)
    return Sequence([Split(Regex(pattern), "isolated"), unsplit])


def as_qwen2(judge):
    from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

    judge.normalizer = normalizers.NFC()
    judge.pre_tokenizer = split_by(PRETOKENIZE_REGEX)
    judge.add_tokens(["e\u0301 "])


def as_llama3(judge):
    from transformers.convert_slow_tokenizer import TikTokenConverter

    judge.pre_tokenizer = split_by(
        inspect.signature(TikTokenConverter).parameters["pattern"].default
    )
    judge.model.ignore_merges = True
    judge.post_processor = TemplateProcessing("<s> $A </s>", None, [("<s>", 7), ("</s>", 8)])


def with_numbers_and_a_space(judge):
    judge.pre_tokenizer = Sequence([Digits(), ByteLevel(add_prefix_space=True)])


def with_added_tokens(judge):
    judge.pre_tokenizer = Sequence([Digits(True), ByteLevel(add_prefix_space=False)])
    judge.add_special_tokens(
        ["<a>", AddedToken("<l>", lstrip=True), AddedToken("<r>", rstrip=True)]
    )
    judge.add_tokens(["<a>b", "中 ", AddedToken("word", single_word=True)])


@pytest.mark.parametrize(
    "change", [lambda _: None, as_qwen2, as_llama3, with_numbers_and_a_space, with_added_tokens]
)
def test_each_option(tmp_path, trained, change):
    judge = Tokenizer.from_str(trained)
    change(judge)
    assert_agrees(tmp_path, judge.to_str(), samples(rounds(300, 10000)))


@pytest.mark.full
def test_a_long_word_takes_no_quadratic_time(tmp_path, trained):
    rows = ["a1" * 500_000, " " * 1_000_000]
    expected = [encoded.ids for encoded in Tokenizer.from_str(trained).encode_batch(rows)]
    assert json.loads(apply(tmp_path, trained, rows).stdout) == expected


SPLIT = {"type": "Split", "pattern": {"Regex": r"\w+"}, "behavior": "Isolated", "invert": False}
REFUSED = {
    "its model is Unigram": {"model": {"type": "Unigram"}},
    "byte_fallback": {"model": {"byte_fallback": True}},
    "dropout": {"model": {"dropout": 0.1}},
    "end_of_word_suffix": {"model": {"end_of_word_suffix": "</w>"}},
    'merge 1 needs "ž"': {"model": {"merges": [["a", "ž"]]}},
    "its normalizer is NFKC": {"normalizer": {"type": "NFKC"}},
    "its pre_tokenizer is Metaspace": {"pre_tokenizer": {"type": "Metaspace"}},
    r"its Split's pattern is \w+": {"pre_tokenizer": SPLIT},
    "its decoder is Fuse": {"decoder": {"type": "Fuse"}},
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_it_lacks_is_refused_by_name(tmp_path, trained, cause):
    definition = json.loads(trained)
    for part, settings in REFUSED[cause].items():
        definition[part] = (definition[part] or {}) | settings
    done = apply(tmp_path, json.dumps(definition), ["a"])
    assert done.returncode == 1 and cause in done.stderr.decode()
