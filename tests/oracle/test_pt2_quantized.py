"""PyTorch's products with weights of 8 and 4 bits."""

import subprocess
import sys

import pytest
import torch

from support import ROOT, pt2
from support.zoo import sampled

aten = torch.ops.aten
CAPABILITY = torch.backends.cpu.get_cpu_capability().lower()


class Packed(torch.nn.Module):
    def __init__(self, op, weight, scales, *group):
        super().__init__()
        self.op, self.group = op, group
        self.register_buffer("weight", weight)
        self.register_buffer("scales", scales)

    def forward(self, x):
        return self.op(x, self.weight, *self.group, self.scales)


def seeded(rows, columns, group, dtype, batch=3):
    """An input, nibbles, and each group's scale and offset."""
    torch.manual_seed(0)
    nibbles = torch.randint(16, (rows, columns), dtype=torch.int32)
    scales = torch.randn(columns // group, rows, 2) / columns**0.5
    return torch.randn(batch, columns).to(dtype), nibbles, scales.to(dtype)


def int4_on_cpu(rows, columns, group, dtype, batch=3):
    x, nibbles, scales = seeded(rows, columns, group, dtype, batch)
    packed = aten._convert_weight_to_int4pack_for_cpu(nibbles, 2)
    return Packed(aten._weight_int4pack_mm_for_cpu, packed, scales, group), x


def int8(rows, columns, group, dtype, batch=3):
    x, nibbles, scales = seeded(rows, columns, group, dtype, batch)
    weight = (nibbles * 17 - 128).to(torch.int8)
    return Packed(aten._weight_int8pack_mm, weight, scales[0, :, 0].clone() / 16), x


def assert_passes(tank, folder, module, x, golden=None):
    tank.env.setdefault("ATEN_CPU_CAPABILITY", CAPABILITY)
    archive = pt2.save(pt2.export(module, (x,)), folder / "model.pt2")
    pt2.assert_passes(tank, archive, pt2.arrays_of(module(x) if golden is None else golden))


def product(x, nibbles, scales, dtype):
    """With the weights rounded to `dtype`."""
    group = nibbles.shape[1] // len(scales)
    scale, offset = scales.double().repeat_interleave(group, 0).unbind(2)
    return (x.double() @ ((nibbles.T - 8) * scale + offset).to(dtype).double()).to(x.dtype)


@pytest.mark.parametrize("dtype", sampled(["float32", "float16", "bfloat16"], ["bfloat16"]))
@pytest.mark.parametrize("make", [int8, int4_on_cpu])
def test_it_gives_what_pytorch_does(tank, tmp_path, make, dtype):
    assert_passes(tank, tmp_path, *make(112, 128, 32, getattr(torch, dtype)))


@pytest.mark.parametrize("batch", sampled([1, 24], [1]))
@pytest.mark.parametrize("make", [int8, int4_on_cpu])
def test_the_weights_stay_narrow_on_the_device(tank, tmp_path, make, batch):
    module, x = make(1024, 1024, 128, torch.float32, batch)
    assert_passes(tank, tmp_path, module, x)
    [result] = tank.json("run", "model")["results"]
    assert result["device_bytes"] < 2 * module.weight.nbytes


@pytest.mark.full
def test_an_archive_from_another_processor_needs_its_capability(tank, tmp_path):
    if CAPABILITY not in ("avx2", "avx512"):
        pytest.skip("this processor has only one way to pack")
    script = (
        "import torch; from oracle.test_pt2_quantized import *;"
        "module, x = int4_on_cpu(80, 64, 32, torch.float32);"
        f"pt2.save(pt2.export(module, (x,)), '{tmp_path}/model.pt2')"
    )
    plain = {"ATEN_CPU_CAPABILITY": "default"}
    subprocess.run(
        [sys.executable, "-c", script], env=tank.env | plain, cwd=ROOT / "tests", check=True
    )
    archive, golden = (
        tmp_path / "model.pt2",
        product(*seeded(80, 64, 32, torch.float32), torch.float32),
    )
    assert "set ATEN_CPU_CAPABILITY" in tank("import", archive, "--name", "m").stderr
    assert pt2.import_with_goldens(tank, archive, pt2.arrays_of(golden))
    tank.env |= plain
    pt2.assert_passes(tank, archive, pt2.arrays_of(golden))


def test_the_packing_of_avx512(tank, tmp_path):
    """As PyTorch's source describes it, since not every machine can run it."""
    x, nibbles, scales = seeded(96, 64, 32, torch.float32)
    whole, rest = nibbles[:64].T, nibbles[64:].T
    blocks = whole[:, :32] | whole[:, 32:] << 4, rest[:, ::2] | rest[:, 1::2] << 4
    packed = torch.cat([block.flatten() for block in blocks]).byte().view(96, 32)
    if CAPABILITY == "avx512":
        assert packed.equal(aten._convert_weight_to_int4pack_for_cpu(nibbles, 2))
    tank.env["ATEN_CPU_CAPABILITY"] = "avx512"
    module = Packed(aten._weight_int4pack_mm_for_cpu, packed, scales, 32)
    assert_passes(tank, tmp_path, module, x, product(x, nibbles, scales, torch.float32))


def pack_for_cuda(nibbles, tiles):
    """As PyTorch's source describes it. A column is (run, word, pair, lane, parity)."""
    rows, columns = nibbles.shape
    split = nibbles.view(rows // 8, 8, columns // (16 * tiles), tiles // 2, 4, 4, 2)
    words = split.permute(0, 2, 1, 5, 3, 6, 4).flatten(2, 3).flatten(4)
    return (words.long() << 4 * torch.arange(8)).sum(4).int()


@pytest.mark.parametrize("tiles", sampled([2, 8], [8]))
def test_the_packing_of_cuda(tank, tmp_path, tiles):
    x, nibbles, scales = seeded(24, 256, 64, torch.bfloat16)
    packed = pack_for_cuda(nibbles, tiles)
    if torch.cuda.is_available():
        pairs = (nibbles[:, ::2] << 4 | nibbles[:, 1::2]).byte().cuda()
        assert packed.equal(aten._convert_weight_to_int4pack(pairs, tiles).cpu())
    module = Packed(aten._weight_int4pack_mm, packed, scales, 64)
    assert_passes(tank, tmp_path, module, x, product(x, nibbles, scales, torch.bfloat16))


def test_packed_weights_that_are_an_input_are_refused(tank, tmp_path):
    module, x = int4_on_cpu(16, 32, 32, torch.float32)
    function = pt2.Function(lambda x, weight, scales: module.op(x, weight, 32, scales))
    archive = pt2.save(pt2.export(function, (x, module.weight, module.scales)), tmp_path / "m.pt2")
    assert "must be a parameter or buffer" in tank("import", archive, "--name=m", status=2).stderr
