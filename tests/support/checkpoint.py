"""A tiny BERT checkpoint, saved in any of the forms that the hub holds."""

import json

import safetensors.torch
import torch
import transformers

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "hello", "world", "##s", ",", "!"]


def tiny_bert(vocabulary=None, width=8):
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=vocabulary or len(WORDS),
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=width,
    )
    model = transformers.BertModel(config).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model


def write_safetensors(state, path):
    safetensors.torch.save_file({name: x.contiguous() for name, x in state.items()}, path)


def write_legacy(state, path):
    torch.save(state, path, _use_new_zipfile_serialization=False)


def save(folder, model, state=None, name="model.safetensors", write=write_safetensors, shards=1):
    folder.mkdir(parents=True, exist_ok=True)
    model.config.to_json_file(folder / "config.json")
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    state = state or model.state_dict()
    if shards == 1:
        write(state, folder / name)
        return folder
    files = {key: name.replace(".", f"-{k % shards}.") for k, key in enumerate(state)}
    for file in set(files.values()):
        write({key: x for key, x in state.items() if files[key] == file}, folder / file)
    (folder / f"{name}.index.json").write_text(json.dumps({"weight_map": files}))
    return folder
