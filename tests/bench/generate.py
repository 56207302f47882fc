"""From a checkpoint on disk to a stored artifact: tank gen, beside PyTorch and iree-turbine."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import BINARY, zoo

REPOSITORY = "sentence-transformers/all-MiniLM-L12-v2"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
ROUNDS = 3


def export_with_turbine(checkpoint, folder):
    """The same job: the IR, with the weights beside it, and the goldens of three cases."""
    import torch
    from iree.turbine import aot
    from transformers import BertModel

    class Encoder(torch.nn.Module):
        """turbine cannot export BertModel's own code for masks."""

        def __init__(self):
            super().__init__()
            self.bert = BertModel.from_pretrained(checkpoint, attn_implementation="eager")

        def forward(self, ids, mask, types):
            x = self.bert.embeddings(input_ids=ids, token_type_ids=types)
            mask = (1.0 - mask[:, None, None, :]) * torch.finfo(torch.float32).min
            x = self.bert.encoder(x, attention_mask=mask)[0]
            return x, self.bert.pooler(x)

    model = Encoder().eval()
    for k, shape in enumerate([(1, 6), (4, 24), (1, 128)]):
        ids = torch.randint(30522, shape)
        inputs = (ids, torch.ones_like(ids), torch.zeros_like(ids))
        with torch.no_grad():
            torch.save((inputs, model(*inputs)), f"{folder}/case_{k}.pt")
    aot.externalize_module_parameters(model)
    aot.save_module_parameters(f"{folder}/weights.irpa", model)
    aot.export(model, *inputs).save_mlir(f"{folder}/model.mlir")


def measure(command_for):
    """Seconds and peak megabytes of one process, which gets an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(command_for(folder), stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0 and any(Path(folder).iterdir())
    return seconds, usage.ru_maxrss * 1024 / 1e6


def compare_on_minilm():
    from huggingface_hub import snapshot_download

    checkpoint = snapshot_download(REPOSITORY, allow_patterns=FILES)
    export = "import sys, bench.generate as g; g.export_with_turbine(*sys.argv[1:])"
    commands = {
        "tank gen": lambda tank: [
            BINARY,
            "gen",
            "minilm-l12",
            "--checkpoint",
            checkpoint,
            "--tank",
            tank,
        ],
        "PyTorch and iree-turbine": lambda folder: [
            sys.executable,
            "-Wignore",
            "-c",
            export,
            checkpoint,
            folder,
        ],
    }
    rounds = [[measure(command) for command in commands.values()] for _ in range(ROUNDS)]

    print(
        "| MiniLM-L12, checkpoint to artifact | Median s | Range s | Peak MB |\n|---|---|---|---|"
    )
    medians = []
    for name, samples in zip(commands, zip(*rounds, strict=True), strict=True):
        seconds, megabytes = zip(*samples, strict=True)
        medians.append(statistics.median(seconds))
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        print(f"| {name} | {medians[-1]:.2f} | {spread} | {max(megabytes):.0f} |")
    weights = (Path(checkpoint) / "model.safetensors").stat().st_size / 1e6
    print(
        f"\ntank is {medians[1] / medians[0]:.1f} times as fast. The weights are {weights:.0f} MB."
    )


def measure_language_models():
    """The peak is that of tank or of its calibrating child, whichever is larger."""

    def generate(name):
        return measure(lambda tank: [BINARY, "gen", name, "--tank", tank])

    generate("smollm2-135m-bf16")  # Downloads the checkpoint.
    print("\n| `tank gen` | Seconds | Processor seconds | Peak MB |\n|---|---|---|---|")
    for name in zoo.LANGUAGE:
        before = os.times()
        seconds, megabytes = generate(name)
        after = os.times()
        used = after.children_user + after.children_system
        used -= before.children_user + before.children_system
        print(f"| `{name}` | {seconds:.1f} | {used:.1f} | {megabytes:.0f} |", flush=True)


def main():
    compare_on_minilm()
    measure_language_models()
