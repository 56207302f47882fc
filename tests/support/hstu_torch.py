"""DLRMv3's ranker in plain PyTorch, one user at a time and without any padding.

Its authors publish no package. The parameters have the names of their DlrmHSTU, which gives the
same outputs at commit db1bf8f of meta-recsys/generative-recommenders, configured for the data set
`streaming`.
"""

import math

import torch
import torch.nn.functional as F
from torch import nn

USUAL = {"categories": 128, "dim": 512, "heads": 4, "head_dim": 128, "layers": 5}
ACTIONS, ACTION_DIM = 5, 8


def group(**parts):
    """A module of these modules, and of parameters of these shapes."""
    module = nn.Module()
    for name, part in parts.items():
        setattr(module, name, nn.Parameter(torch.empty(part)) if isinstance(part, tuple) else part)
    return module


class GatedByNorm(nn.LayerNorm):
    def forward(self, x):
        return x * super().forward(x).sigmoid()


def mlp(inputs, hidden, outputs):
    layers = nn.Linear(inputs, hidden), GatedByNorm(hidden), nn.Linear(hidden, outputs)
    return nn.Sequential(*layers, nn.LayerNorm(outputs))


class Layer(nn.Module):
    def __init__(self, dim, heads, head_dim):
        super().__init__()
        self.heads, width = heads, heads * head_dim
        shapes = {"_uvqk_weight": (dim, 4 * width), "_uvqk_beta": (4 * width,)}
        shapes |= {"_input_norm_weight": (dim,), "_input_norm_bias": (dim,)}
        shapes |= {"_output_norm_weight": (width,), "_output_norm_bias": (width,)}
        for name, shape in (shapes | {"_output_weight": (3 * width, dim)}).items():
            setattr(self, name, nn.Parameter(torch.empty(shape)))

    def forward(self, x, is_visible, longest):
        def norm(x, weight, bias):
            return F.layer_norm(x, weight.shape, weight, bias, 1e-6)

        normed = norm(x, self._input_norm_weight, self._input_norm_bias)
        gate, *rest = (normed @ self._uvqk_weight + self._uvqk_beta).chunk(4, 1)
        values, queries, keys = (part.unflatten(1, (self.heads, -1)).movedim(1, 0) for part in rest)
        scores = F.silu(queries @ keys.mT / math.sqrt(keys.shape[-1])) / longest * is_visible
        seen, gate = (scores @ values).movedim(0, 1).flatten(1), F.silu(gate)
        gated = gate * norm(seen, self._output_norm_weight, self._output_norm_bias)
        return x + torch.cat([gate, seen, gated], 1) @ self._output_weight


class Ranker(nn.Module):
    def __init__(self, spec):
        super().__init__()
        spec = USUAL | spec
        dim = self.dim = spec["dim"]
        rows = {"user_id": "users", "item_id": "items", "item_category_id": "categories"}
        tables = {name: nn.Embedding(spec[key], dim) for name, key in rows.items()}
        self._embedding_collection = group(embeddings=group(**tables))
        layers = (Layer(dim, spec["heads"], spec["head_dim"]) for _ in range(spec["layers"]))
        self._hstu_transducer = group(
            _input_preprocessor=group(
                _batched_contextual_linear_weights=(1, dim, dim),
                _batched_contextual_linear_bias=(1, dim),
                _content_embedding_mlp=mlp(dim, 256, dim),
                _additional_embedding_mlp=mlp(dim, 256, dim),
                _action_embedding_mlp=mlp(ACTIONS * ACTION_DIM, 256, dim),
                _action_encoder=group(
                    _action_embedding_table=(ACTIONS, ACTION_DIM),
                    _target_action_embedding_table=(1, ACTIONS * ACTION_DIM),
                ),
            ),
            _positional_encoder=group(
                _position_embeddings_weight=(8192, dim), _timestamp_embeddings_weight=(2049, dim)
            ),
            _stu_module=group(_stu_layers=nn.ModuleList(layers)),
            _output_postprocessor=group(
                _time_feature_combiner=nn.Linear(dim + 4, dim), _layer_norm=nn.LayerNorm(dim)
            ),
        )
        self._item_embedding_mlp = mlp(2 * dim, 512, dim)
        self._multitask_module = group(_prediction_module=mlp(dim, 512, 1)[:-1])

    def tokens(self, user, items, categories, actions):
        """One for the user, and then one for each event. Only the history has actions."""
        tables = self._embedding_collection.embeddings
        inputs = self._hstu_transducer._input_preprocessor
        encoder = inputs._action_encoder
        bits = actions[:, None] >> torch.arange(ACTIONS) & 1
        taken = (bits[..., None] * encoder._action_embedding_table).flatten(1)
        unknown = encoder._target_action_embedding_table.expand(len(items) - len(actions), -1)
        events = (
            inputs._content_embedding_mlp(tables.item_id(items))
            + inputs._additional_embedding_mlp(tables.item_category_id(categories))
            + inputs._action_embedding_mlp(torch.cat([taken, unknown]))
        )
        own = tables.user_id(user) * (len(items) >= 20)
        first = own @ inputs._batched_contextual_linear_weights[0]
        return torch.cat([first + inputs._batched_contextual_linear_bias, events])

    def encode(self, user, items, categories, times, actions, longest):
        """The embedding of one user for each of their candidates."""
        transducer, known = self._hstu_transducer, 1 + len(actions)
        times = [0, *times.tolist()]
        places = range(len(times))
        positions = [i and min(max(known - i, 0) + 1, 8191) for i in places]
        buckets = [min(math.isqrt(max(times[-1] - time, 0) // 60), self.dim - 1) for time in times]
        x = self.tokens(user, items, categories, actions) * math.sqrt(self.dim)
        x += transducer._positional_encoder._position_embeddings_weight[positions]
        x += transducer._positional_encoder._timestamp_embeddings_weight[buckets]

        is_visible = torch.tensor([[j == i or j < min(i, known) for j in places] for i in places])
        for layer in transducer._stu_module._stu_layers:
            x = layer(x, is_visible, longest)

        turns = [[time // 3600 % 24 / 24, time // 86400 % 7 / 7] for time in times]
        angles = torch.tensor(turns, dtype=x.dtype) * 2 * 3.14
        clock = torch.stack([angles.cos(), angles.sin()], 2).flatten(1)
        outputs = transducer._output_postprocessor
        return outputs._layer_norm(outputs._time_feature_combiner(torch.cat([x, clock], 1)))[known:]

    def forward(self, users, *inputs):
        (*history, history_offsets), (*candidates, candidate_offsets) = inputs[:4], inputs[4:8]
        before, offered = history_offsets.diff().tolist(), candidate_offsets.diff().tolist()
        items, categories, times = (
            map(torch.cat, zip(past.split(before), new.split(offered), strict=True))
            for past, new in zip(history, candidates, strict=True)
        )
        longest = 1 + max(before) + max(offered)
        each = zip(users, items, categories, times, inputs[8].split(before), strict=True)
        encoded = torch.cat([self.encode(*one, longest) for one in each])
        tables = self._embedding_collection.embeddings
        pairs = torch.cat(
            [tables.item_id(candidates[0]), tables.item_category_id(candidates[1])], 1
        )
        logits = self._multitask_module._prediction_module(
            encoded * self._item_embedding_mlp(pairs)
        )
        return [logits.sigmoid(), logits, encoded]
