"""A tiny BERT checkpoint that is quick to write, since it needs no framework."""

import json

import numpy as np
import safetensors.numpy

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "Hello", "café", "##s", "a", "##a"]
CONFIG = {
    "model_type": "bert",
    "vocab_size": len(WORDS),
    "hidden_size": 4,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "intermediate_size": 4,
    "max_position_embeddings": 16,
    "layer_norm_eps": 0.001,
}
TOKENIZER = {
    "model": {"type": "WordPiece", "vocab": {word: k for k, word in enumerate(WORDS)}},
    "normalizer": {"type": "BertNormalizer", "lowercase": False},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
}
LINEARS = [f"attention.self.{part}" for part in ("query", "key", "value")]
LINEARS += [f"{part}.dense" for part in ("attention.output", "intermediate", "output")]
NORMS = ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"]


def save(folder, text="Hello cafés"):
    """Gives a spec beside the files, whose one case is `text`."""
    tables = {"word": len(WORDS), "position": 16, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, 4) for name, rows in tables.items()}
    for kind, shape in [("weight", (4, 4)), ("bias", 4)]:
        shapes |= {f"encoder.layer.0.{name}.{kind}": shape for name in LINEARS}
        shapes |= {f"{name}.LayerNorm.{kind}": 4 for name in NORMS}
    chance = np.random.default_rng(0)
    weights = {name: chance.standard_normal(shape, "f4") for name, shape in shapes.items()}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG, indent=2))
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    (folder / "tokenizer_config.json").write_text('{\n  "do_lower_case": false\n}\n')
    spec = {"family": "bert", "folder": ".", "cases": [{"name": "text", "text": text}]}
    (folder / "m.yaml").write_text(json.dumps(spec, ensure_ascii=False))
    return folder / "m.yaml"


def stored_case(tank, folder):
    """The inputs and goldens of that spec's case, by the names of their files, as lists."""
    tank("export", "m", folder)
    return {path.stem: np.load(path).tolist() for path in folder.glob("cases/text/*.npy")}
