"""tank's WordPiece against the `tokenizers` library, on real vocabularies."""

import json
import shutil

import numpy as np
import pytest
import tokenizers
import torch
import yaml
from huggingface_hub import hf_hub_download

from support import checkpoint, rounds
from support.texts import texts
from support.zoo import generate

UNCASED = "sentence-transformers/all-MiniLM-L12-v2"
CASED = "google-bert/bert-base-multilingual-cased"


def judge_of(repository):
    judge = tokenizers.Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    judge.no_truncation()
    judge.enable_padding()
    return judge


def folder_for(tmp_path, judge):
    folder = checkpoint.save(tmp_path / "saved", checkpoint.tiny_bert(judge.get_vocab_size(), 2))
    (folder / "vocab.txt").unlink()
    return folder


def assert_same_ids(tank, tmp_path, judge, rows, **keys):
    """Goes through the cases of a spec, in batches."""
    batches = [rows[k : k + 50] for k in range(0, len(rows), 50)]
    cases = [
        {
            "name": f"batch-{k}",
            "text": [r if isinstance(r, str) else " [SEP] ".join(r) for r in batch],
        }
        for k, batch in enumerate(batches)
    ]
    spec = {"family": "bert", "folder": "saved", "head": "none", "cases": cases, **keys}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(spec))
    exported = generate(tank, tmp_path / "mine.yaml", tmp_path)
    for batch, case in zip(batches, exported.cases, strict=True):
        for k, expected in enumerate(judge.encode_batch(batch)):
            got = [tensor[k].tolist() for tensor in case.inputs]
            assert got == [expected.ids, expected.attention_mask, expected.type_ids], batch[k]


@pytest.mark.parametrize("repository", [UNCASED, CASED])
def test_tokenizer_json(tank, tmp_path, repository):
    judge = judge_of(repository)
    shutil.copy(hf_hub_download(repository, "tokenizer.json"), folder_for(tmp_path, judge))
    assert_same_ids(tank, tmp_path, judge, texts(rounds(1000, 10000)))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"do_lower_case": False},
        {"do_lower_case": False, "strip_accents": True},
        {"strip_accents": False, "tokenize_chinese_chars": False},
    ],
    ids=str,
)
def test_vocab_txt_as_windows_saves_it(tank, tmp_path, settings):
    judge = judge_of(CASED if "do_lower_case" in settings else UNCASED)
    judge.normalizer = tokenizers.normalizers.BertNormalizer(
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
    )
    folder, ids = folder_for(tmp_path, judge), judge.get_vocab()
    (folder / "vocab.txt").write_bytes("\r\n".join(sorted(ids, key=ids.get)).encode("utf-8-sig"))
    if settings:
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    assert_same_ids(tank, tmp_path, judge, texts(rounds(100, 1000)))


def test_vocab_txt_with_cr_line_ends_or_cut_short(tank, tmp_path):
    folder = checkpoint.save(tmp_path / "saved", checkpoint.tiny_bert())
    spec = tmp_path / "mine.yaml"
    spec.write_text("{family: bert, folder: saved, cases: [{name: a, text: hello worlds}]}")
    (folder / "vocab.txt").write_text("\r".join(checkpoint.WORDS))
    assert generate(tank, spec, tmp_path).cases[0].inputs[0].tolist() == [[2, 5, 6, 7, 3]]
    (folder / "vocab.txt").write_text("\n".join(checkpoint.WORDS[:3]))
    assert "it has 3 tokens, so see whether it is cut short" in tank("gen", spec, status=2).stderr


def test_pairs_and_added_tokens(tank, tmp_path):
    judge = judge_of(UNCASED)
    judge.add_tokens(["Gospić", "wor", "World", tokenizers.AddedToken("it", single_word=True)])
    judge.add_special_tokens(["<ok>"])
    judge.save(str(folder_for(tmp_path, judge) / "tokenizer.json"))
    rows = [text for text in texts(200) if "[SEP]" not in text]
    assert_same_ids(tank, tmp_path, judge, list(zip(rows, rows[::-1], strict=True)), pairs=True)


def test_text_on_the_command_line(tank, tmp_path):
    model = checkpoint.tiny_bert()
    checkpoint.save(tmp_path / "saved", model)
    spec = tmp_path / "mine.yaml"
    spec.write_text("{family: bert, folder: saved, pairs: true}")
    tank("gen", spec)
    tank("run", "mine", "--text", "hello [SEP] worlds", "--output-dir", tmp_path / "out")
    ids, types = torch.tensor([[[2, 5, 3, 6, 7, 3]], [[0, 0, 0, 1, 1, 1]]])
    expected = model(ids, token_type_ids=types).last_hidden_state.detach()
    np.testing.assert_allclose(np.load(tmp_path / "out/output_0.npy"), expected, atol=1e-5)
    for text, fault in [("hello", "query [SEP] passage"), ("\udcff [SEP] a", "not UTF-8")]:
        assert fault in tank("run", "mine", "--text", text, status=2).stderr


def test_other_kinds_of_tokenizer_are_refused(tank, tmp_path):
    folder = checkpoint.save(tmp_path / "saved", checkpoint.tiny_bert())
    tokenizers.Tokenizer(tokenizers.models.BPE()).save(str(folder / "tokenizer.json"))
    (tmp_path / "mine.yaml").write_text(
        "{family: bert, folder: saved, cases: [{name: a, text: a}]}"
    )
    assert "its model is BPE" in tank("gen", tmp_path / "mine.yaml", status=2).stderr
