"""Small seeded PyTorch models in forms that torch-mlir lowers. Each gives a module and inputs."""

import torch
import transformers
from torch import nn

SMALL_BERT = {
    "vocab_size": 500,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 128,
    "max_position_embeddings": 64,
}


class Bert(nn.Module):
    """BertModel with a ready additive mask, since torch-mlir fails on transformers' mask code."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, token_type_ids):
        mask = (1.0 - attention_mask[:, None, None, :].float()) * torch.finfo(torch.float32).min
        hidden = self.model.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        for layer in self.model.encoder.layer:
            hidden = layer(hidden, mask)
        return hidden, self.model.pooler(hidden)


class Gpt2(nn.Module):
    """GPT2LMHeadModel with a ready causal mask, for the same reason."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids):
        body, positions = self.model.transformer, torch.arange(input_ids.shape[1])
        mask = (positions[None, :] > positions[:, None]) * torch.finfo(torch.float32).min
        hidden = body.wte(input_ids) + body.wpe(positions)
        for block in body.h:
            hidden = block(hidden, attention_mask=mask[None, None])
        return self.model.lm_head(body.ln_f(hidden))


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, pixels):
        return self.model(pixels).logits


class Dlrm(nn.Module):
    def __init__(self, tables, rows, width):
        super().__init__()
        pairs = torch.tril_indices(tables + 1, tables + 1, -1)
        self.register_buffer("pairs", pairs[0] * (tables + 1) + pairs[1])
        self.bags = nn.ModuleList(nn.EmbeddingBag(rows, width, mode="sum") for _ in range(tables))
        self.bottom = nn.Sequential(nn.Linear(13, 64), nn.ReLU(), nn.Linear(64, width), nn.ReLU())
        self.top = nn.Sequential(nn.Linear(width + len(pairs[0]), 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, dense, ids, offsets):
        x = self.bottom(dense)
        stack = torch.stack([x, *(bag(ids[k], offsets[k]) for k, bag in enumerate(self.bags))], 1)
        products = torch.bmm(stack, stack.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
        logits = self.top(torch.cat([x, products], 1))
        return logits.sigmoid(), logits


def ragged_offsets(bags, ids):
    return torch.cat([torch.zeros(1, dtype=torch.int64), torch.randint(ids, (bags - 1,)).sort()[0]])


def bag(bags=8, ids=40, rows=100, width=16):
    torch.manual_seed(1)
    inputs = torch.randint(rows, (ids,)), ragged_offsets(bags, ids)
    return nn.EmbeddingBag(rows, width, mode="sum"), inputs


def bert(batch=2, length=12):
    torch.manual_seed(2)
    config = transformers.BertConfig(
        **SMALL_BERT, initializer_range=0.1, attn_implementation="eager"
    )
    model = Bert(transformers.BertModel(config))
    ids = torch.randint(config.vocab_size, (batch, length))
    mask = torch.ones_like(ids)
    mask[-1, length // 2 :] = 0
    return model, (ids, mask, torch.randint_like(ids, 2))


def bert_dynamic_shapes():
    sizes = {0: torch.export.Dim("batch", max=64), 1: torch.export.Dim("length", max=63)}
    return sizes, sizes, sizes


def gpt2():
    torch.manual_seed(3)
    config = transformers.GPT2Config(
        vocab_size=500,
        n_positions=32,
        n_embd=64,
        n_layer=2,
        n_head=4,
        attn_implementation="eager",
        initializer_range=0.1,
        bos_token_id=0,
        eos_token_id=0,
    )
    return Gpt2(transformers.GPT2LMHeadModel(config)), (torch.randint(500, (2, 10)),)


def resnet():
    torch.manual_seed(4)
    config = transformers.ResNetConfig(
        embedding_size=16, hidden_sizes=[16, 32], depths=[1, 1], layer_type="basic", num_labels=10
    )
    model = Logits(transformers.ResNetForImageClassification(config))
    model.train()(torch.randn(4, 3, 32, 32))  # Moves the batch norms' statistics off 0 and 1.
    return model, (torch.randn(2, 3, 32, 32),)


def dlrm(tables=3, batch=8, ids=20):
    torch.manual_seed(5)
    offsets = torch.stack([ragged_offsets(batch, ids) for _ in range(tables)])
    inputs = torch.rand(batch, 13), torch.randint(50, (tables, ids)), offsets
    return Dlrm(tables, 50, 16), inputs
