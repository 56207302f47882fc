"""PyTorch on the benchmarks of gpu_check.py, which runs this and reads the JSON that it prints.

Usage: gpu_torch.py DEVICE [--quick]
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

import gpu_models
from gpu_models import Sizes


class Bert(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width = sizes.hidden
        self.words, self.types = nn.Embedding(sizes.vocabulary, width), nn.Embedding(2, width)
        self.positions = nn.Parameter(torch.randn(sizes.tokens, width))
        self.norm, self.pooler = nn.LayerNorm(width), nn.Linear(width, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, sizes.heads, 4 * width, 0, "gelu", batch_first=True)
            for _ in range(sizes.layers)
        )

    def forward(self, inputs: torch.Tensor) -> list[torch.Tensor]:
        ids, mask, types = inputs
        x = self.norm(self.words(ids) + self.types(types) + self.positions)
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=mask == 0)
        return [x, torch.tanh(self.pooler(x[:, 0]))]


def wall_ms(work: Callable[[], object], repeat: int) -> float:
    samples = []
    for _ in range(3 + repeat):
        start = time.perf_counter()
        work()
        samples.append(1e3 * (time.perf_counter() - start))
    return statistics.median(samples[3:])


def kernel_ms(work: Callable[[], object], device: str, repeat: int) -> float:
    """On CUDA, many calls are queued at once, so that launching them is not counted."""

    def work_often() -> None:
        for _ in range(repeat):
            work()
        if device == "cuda":
            torch.cuda.synchronize()

    return wall_ms(work_often, 3) / repeat


def time_minilm(sizes: Sizes, device: str, repeat: int) -> dict[str, Any]:
    """As tank times it: in f32, from the inputs' upload through the outputs' readback."""
    model = Bert(sizes).eval().to(device)
    ids = torch.randint(sizes.vocabulary, (1, sizes.tokens))
    inputs = torch.stack([ids, torch.ones_like(ids), torch.zeros_like(ids)])
    found: dict[str, Any] = {
        "eager_ms": wall_ms(lambda: [x.cpu() for x in model(inputs.to(device))], repeat),
        "graph_ms": None,
    }
    if device != "cuda":
        return found
    try:
        graph, resident = torch.cuda.CUDAGraph(), inputs.to(device)
        with torch.cuda.graph(graph):
            outputs = model(resident)

        def replay() -> object:
            resident.copy_(inputs)
            graph.replay()
            return [x.cpu() for x in outputs]

        found["graph_ms"] = wall_ms(replay, repeat)
    except RuntimeError as error:
        found["graph_error"] = str(error)
    return found


def time_bags(kind: str, table: torch.Tensor, sizes: Sizes, repeat: int) -> float:
    ids, offsets = (torch.tensor(x, device=table.device) for x in gpu_models.draw_bags(kind, sizes))
    return kernel_ms(
        lambda: nn.functional.embedding_bag(ids, table, offsets, mode="sum"),
        table.device.type,
        repeat,
    )


def measure(device: str, is_quick: bool) -> dict[str, Any]:
    if device == "cuda" and not torch.cuda.is_available():
        return {"error": f"PyTorch {torch.__version__} has no CUDA device"}
    sizes, repeat = (gpu_models.QUICK, 2) if is_quick else (Sizes(), 50 if device == "cuda" else 5)
    torch.manual_seed(0)
    table = torch.randn(sizes.rows, sizes.dim, device=device)
    source = torch.randint(
        2**31 - 1, [gpu_models.copy_words(sizes)], dtype=torch.int32, device=device
    )
    target = torch.empty_like(source)
    return {
        "version": torch.__version__,
        "device": torch.cuda.get_device_name() if device == "cuda" else "cpu",
        "copy_ms": kernel_ms(lambda: target.copy_(source), device, repeat),
        "bags_ms": {kind: time_bags(kind, table, sizes, repeat) for kind in gpu_models.BAG_DRAWS},
        "minilm": time_minilm(sizes, device, repeat),  # Last, since a failed capture may end CUDA.
    }


if __name__ == "__main__":
    with torch.inference_mode():
        print(json.dumps(measure(sys.argv[1], "--quick" in sys.argv)))
