"""Small sound inputs for each target, written by NumPy, PyTorch and tank itself."""

import gzip
import io
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from support import ROOT, Tank, dashboard, stateful


def bundle(members):
    """Files as one input: see bundle.h. A member is bytes, text, or a value to write as JSON."""
    return b"\n".join(f"==> {path} <==\n".encode() + encode(data) for path, data in members.items())


def encode(data):
    if isinstance(data, dict | list):
        data = json.dumps(data, separators=(",", ":"))
    return data.encode() if isinstance(data, str) else data


def written(save):
    """What `save` writes to the file that it is given."""
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def unzip(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


ARRAYS = {
    "plain": np.arange(6, dtype="f4").reshape(2, 3),
    "fortran": np.asfortranarray(np.arange(24, dtype="i2").reshape(2, 3, 4)),
    "swapped": np.arange(3, dtype=">f8"),
    "empty": np.zeros((2, 0), "i8"),
    "flag": np.array(True),
}


def npy():
    for array in [*ARRAYS.values(), np.array("förward")]:
        for version in [(1, 0), (3, 0)]:
            yield written(lambda file, a=array, v=version: np.lib.format.write_array(file, a, v))


def npz():
    for save in (np.savez, np.savez_compressed):
        for names in (["flag"], ["plain", "fortran"], ["swapped", "empty"]):
            arrays = {name: ARRAYS[name] for name in names}
            yield (data := written(lambda file, s=save, a=arrays: s(file, **a)))
            yield bundle(unzip(data))


def safetensors():
    from safetensors.numpy import save

    data = save({name: ARRAYS[name] for name in ("plain", "empty", "flag")}, {"format": "pt"})
    end = 8 + int.from_bytes(data[:8], "little")
    yield data
    yield bundle({"header": data[8:end], "data": data[end:]})


def pickle():
    from fuzz import torch_seeds

    yield from torch_seeds.state_dicts()


def pt2():
    from fuzz import torch_seeds

    yield from torch_seeds.programs()


def onnx():
    from fuzz import onnx_seeds

    yield from (model.SerializeToString() for model in onnx_seeds.models())


def manifest():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tank = Tank(folder / "tank")
        models = ["embedding-bag-toy", "dlrm-toy", "jagged"]
        (folder / "jagged.yaml").write_text(
            "family: embedding-collection\ntables: [{name: t, rows: 3, dim: 2}]\ncases: {batch: 2}"
        )
        tank("gen", *models[:2], folder / "jagged.yaml")
        tank("push", folder / "remote")
        for blob in sorted((folder / "remote/blobs/sha256").iterdir()):
            if b'"schemaVersion"' in blob.read_bytes():
                document = json.loads(blob.read_bytes())
                yield document
                yield branched(document) if "manifests" in document else chunked(document)
        stateful.add(tank, folder / "source", filled=1)
        for model in [*models[::2], "tally"]:
            tank("export", model, out := folder / model)
            files = {str(p.relative_to(out)): p.read_bytes() for p in sorted(out.rglob("*.*"))}
            yield bundle({**files, "model.mlir": "module {}"})


def branched(index):
    branches = [{**child, "annotations": {"tank.branch": "7"}} for child in index["manifests"]]
    return {**index, "manifests": branches}


def chunked(manifest):
    last = manifest["layers"][-1]
    chunk = {**last, "mediaType": "application/vnd.tank.chunk"}
    chunk["annotations"] = {**last["annotations"], "tank.whole": "weights/w.npy"}
    return {**manifest, "layers": [*manifest["layers"], chunk]}


SPECS = """
family: embedding|rows: 5|dim: 2|padding_idx: 1|dtype: f16|ids_dtype: i32|scale: 0.5|seed: 3
family: embedding|rows: 5|dim: 2|hashed: true|labels: [a, b]|demands: {gather: {min: 1}}
family: embedding-bag|rows: 6|dim: 4|mode: max|offsets: include_last|offsets_dtype: i32
family: embedding-bag|rows: 6|dim: 4|mode: sum|dtype: int4|weighted: true
family: embedding-bag|rows: 9|dim: 2|qr: concat|collisions: 2|tolerance: {atol: 0.1, why: x}
family: embedding-collection|tables: [&t {name: a, rows: 3, dim: 2}, {<<: *t, name: b, mode: mean}]
family: dlrm|tables: [4, 3]|bottom: [3, 2]|top: [4, 1]|interaction: itself|bag_sizes: [1, 2]
family: dlrm|tables: [40, 3]|bottom: [3, 4]|top: [4, 1]|md_alpha: 0.3|md_round: true|max_rows: 30
family: dlrm-torchrec|tables: [4]|bottom: [3, 2]|top: [1]|interaction: dcn|cross_layers: 1|\
cross_rank: 2
family: dlrm-torchrec|tables: [4]|bottom: [3, 2]|top: [1]|interaction: projection|branch1: [4]|\
branch2: [4]
family: bert|head: mean|config: {vocab_size: 9, max_position_embeddings: 8, hidden_size: 4, \
num_hidden_layers: 1, num_attention_heads: 2, intermediate_size: 4}|cases: {batch: 2, length: 3}
family: llama|quantization: q4|dtype: f16|capacity: 4|config: {vocab_size: 9, hidden_size: 32, \
num_hidden_layers: 1, num_attention_heads: 2, num_key_value_heads: 1, intermediate_size: 32, \
rope_scaling: {rope_type: linear, factor: 2}}|cases: {tokens: [1, 8], steps: 2}
"""


def spec():
    for line in SPECS.strip().splitlines():
        cases = "" if "cases" in line else "|cases: [{name: c, batch: 4}]"
        yield (line + cases).replace("|", "\n") + "\n"
    toy = (ROOT / "tank/zoo/embedding-bag-toy.yaml").read_text()
    yield toy
    yield toy.encode("utf-16")
    yield (ROOT / "tank/zoo/minilm-l6.yaml").read_text()


def night(number, status="pass", median_ms=1.0, **more):
    facts = dict.fromkeys(["device", "driver", "flags", "message", "log", "command"], "<fuzz>")
    kernel = {"name": "<fuzz>", "kind": "matmul", "duration_ms": median_ms}
    timing = {"median_ms": median_ms, "samples_ms": [median_ms] * 3, "profile": [kernel]}
    first = dashboard.result("m<fuzz>", status=status, max_ratio=0.5, **timing, **facts)
    culprit = {"name": "<fuzz>", "ops": [{"name": "<fuzz>", "op": "o", "type": "t", "body": ["b"]}]}
    culprit |= {"inputs": ["f32[2]"], "outputs": [], "worst": {"index": "[0]", "got": "1"}}
    triage = {"summary": "<fuzz>", "culprit": culprit, "first_non_finite": {"name": "<fuzz>"}}
    triage["kernels"] = [{"name": "<fuzz>", "max_ratio": 2.0, "max_abs_error": 0.1}]
    second = dashboard.result(status="crash", reproducer="UEsFBg==", triage=triage, dispatches=2)
    second["bounds"] = [{"output": "<fuzz>", "calibrated": True, "sensitivity": 0.01, "used": 2.0}]
    second["kernel_check"] = {"dispatches": 2, "coverage": 0.5, "culprit": "<fuzz>"}
    return dashboard.record(number, [first, second], labels={"commit": "<fuzz>"}, **more)


def record():
    yield night(0)
    yield dashboard.pack(night(0))
    yield bundle({"1": night(-1), "2": night(0, "mismatch")})
    yield bundle({"1": night(-1), "2": night(0, median_ms=9.0, baseline="latest")})
    plan = [{"model": "n", "target": "t", "shard": 1}]
    yield bundle({"1": night(0, shard_count=2, assignments=plan, snapshot="sha256:0")})
    timed = [
        dashboard.record(-i, [dashboard.result(median_ms=ms, samples_ms=[ms] * 3)])
        for i, ms in enumerate([9, 9, 9, 1, 1, 1, 1, 1, 1])
    ]
    yield bundle(dict(enumerate(reversed(timed))))


KNOWN = """# Ours.
- model: "@(m|n)*"
  target: t
  status: [mismatch, timeout]
  max_error: 0.5
  message: is NaN
  reason: |
    It is wrong.
- {case: d, driver: llvm, flaky: true, reason: &why Too slow.}
- backend: iree-*
  skip: true
  reason: *why
"""


def expectations():
    row = 'bert,linalg,torch,1e-2,1e-3,default,None,True,False,True,"Wrong, a bit",""\r\n'
    job = (ROOT / "nightly/recipes/nightly.yaml").read_text().replace("expectations:", "#")
    yield KNOWN
    yield KNOWN.encode("utf-16")
    yield bundle({"known.yaml": KNOWN, "record.json": night(0)})
    yield bundle({"known.yaml": KNOWN.split("- {")[0], "record.json": night(0, "compile-error")})
    yield bundle({"known.yaml": "\ufeff" + KNOWN.replace("\n", "\r\n"), "all_models.csv": row})
    yield bundle({"known.yaml": "", "nightly.yaml": job})


def vocabulary():
    from tokenizers import BertWordPieceTokenizer

    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "un",
        "##believ",
        "##able",
        "cafe",
        "中",
        ",",
        "a",
        "##a",
    ]
    text = "Unbelievable, Café İ 中文 [MASK] aaa\u200b new-word\t\U0001f600"
    tokenizer = BertWordPieceTokenizer({piece: i for i, piece in enumerate(pieces)})
    tokenizer.add_tokens(["New-Word"])
    yield bundle({"tokenizer/tokenizer.json": tokenizer.to_str(), "text": text})
    added = {"20": {"content": "new", "single_word": True}}
    for config in ({}, {"do_lower_case": False, "unk_token": "a", "added_tokens_decoder": added}):
        files = {
            "tokenizer/vocab.txt": "\n".join(pieces),
            "tokenizer/tokenizer_config.json": config,
        }
        yield bundle({**files, "text": text})


def bpe():
    from tokenizers import ByteLevelBPETokenizer, normalizers, pre_tokenizers, processors

    text = "It's 12 cafe\u0301s <s> 中文,\r\n  aaaa\t\U0001f600"
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([text], 280, 1, show_progress=False, special_tokens=["<s>"])
    yield bundle({"tokenizer/tokenizer.json": tokenizer.to_str(), "text": text})
    steps = [pre_tokenizers.Digits(), pre_tokenizers.ByteLevel()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 0)])
    yield bundle({"tokenizer/tokenizer.json": tokenizer.to_str(), "text": text})


PATHS = """
    / /runs.html?before=2 /run/night2.html?all=1 /compare.html?before=night1&after=night2
    /compare/night1,night2.html /model/embedding-bag-toy.html /result/2.html /zoo.html
    /ir/embedding-bag-toy.mlir /reproducer/2.zip /metrics /refs/latest /api/v1/runs?limit=1
    /api/v1/runs/latest /api/v1/results?run_id=night2&limit=1&offset=0 /api/v1/results/1
    /api/v1/models /api/v1/models/embedding-bag-toy /api/v1/changes?state=open
    /api/v1/compare?before=night1&after=night2 /style.css /health
"""
EMPTY_CONFIG = "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"


def http():
    def head(line, *headers):
        return "\r\n".join([f"{line} HTTP/1.1", "Host: tank", *headers, "", ""])

    def post(path, body, *headers):
        return bundle({"head": head(f"POST {path}", "Content-Length: %u", *headers), "body": body})

    token = "Authorization: Bearer sesame"
    yield from (head(f"GET {path}") for path in PATHS.split())
    yield head("HEAD /", "Accept-Encoding: gzip") + head("GET /health")
    yield head(f"GET /blobs/sha256/{EMPTY_CONFIG}", "Range: bytes=1-5")
    yield post("/api/v1/records", night(0), token)
    yield post("/api/v1/records", gzip.compress(encode(night(0))), token)
    yield post("/acknowledge", "changes=1&note=%3Cfuzz%3E+is+known&token=sesame")
    note = '{"changes":[1],"note":"x"}'
    chunks = f"{len(note):x}\r\n{note}\r\n0\r\n\r\n"
    yield head("POST /api/v1/acknowledgements", token, "Transfer-Encoding: chunked") + chunks


def write(target, folder):
    """Writes the target's seeds into a new folder."""
    inputs = list(globals()[target]())
    folder.mkdir()
    for number, data in enumerate(inputs):
        (folder / str(number)).write_bytes(encode(data))
