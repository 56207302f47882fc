"""Binary files that ask for too much are refused under caps on memory and time."""

import io
import json
import re
import struct
import zipfile

import pytest

from support.bombs import gzip_bomb, zip_bomb
from support.forged_pt2 import node, program, tensor
from support.limits import MIB, capped, refusal

IDENTITY = "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }"
PAST_ALLOWANCE = "would expand past the limit of"


@pytest.fixture
def refused(tank, tmp_path):
    """Gives tank a file of that name where it reads one, and returns the refusal."""

    def give(name, data):
        (path := tmp_path / name).write_bytes(data)
        (ir := tmp_path / "model.mlir").write_text(IDENTITY)
        (tmp_path / "config.json").write_text("{}")
        (spec := tmp_path / "m.yaml").write_text("{family: bert, folder: .}")
        command = {
            ".npy": ["import", ir, "--input", path, "--name", "m"],
            ".npz": ["import", tmp_path],
            ".pt2": ["import", path, "--name", "m"],
        }
        return refusal(tank, *command.get(path.suffix, ["gen", spec]))

    return give


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in members.items():
            archive.writestr(path, data if isinstance(data, bytes) else json.dumps(data))
    return file.getvalue()


# ---- Compression

ARCHIVES = {
    "inputs.npz": "x.npy",
    "pytorch_model.bin": "a/data.pkl",
    "model.pt2": "a/models/model.json",
}


@pytest.mark.parametrize(("name", "entry"), ARCHIVES.items())
def test_zip_bombs(refused, name, entry):
    assert PAST_ALLOWANCE in refused(name, zip_bomb([entry], 4000))
    overlapping = [f"{entry}{i or ''}" for i in range(10000)]
    assert PAST_ALLOWANCE in refused(name, zip_bomb(overlapping, 100))
    assert "the entry is damaged" in refused(name, zip_bomb([entry], 4000, declared_bytes=100))


def test_a_zip_in_a_zip_shares_its_allowance(refused):
    archive = {**program(samples=zip_bomb(["a/data.pkl"], 250)), "a/padding": bytes(20 * MIB)}
    assert PAST_ALLOWANCE in refused("model.pt2", zipped(archive))


def test_a_record_that_is_a_gzip_bomb(tank, tmp_path):
    (path := tmp_path / "run.json.gz").write_bytes(gzip_bomb(4000))
    assert "expands past the limit" in refusal(tank, "report", "--import", path, memory_mib=768)


# ---- Shapes


def npy(shape):
    header = str({"descr": "<f4", "fortran_order": True, "shape": tuple(shape)}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(4)


def safetensors(shape):
    header = json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


def pickled_tensor(shape):
    """A view that repeats the one element of storage "0"."""
    sizes = b"".join(b"\x8a\x08" + struct.pack("<q", size) for size in shape)
    storage = b"(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x01tQ"
    strides = b"K\0" * len(shape)
    return b"ctorch._utils\n_rebuild_tensor_v2\n(%bK\0(%bt(%bttR" % (storage, sizes, strides)


def saved(pickle):
    """As torch.save writes it."""
    return zipped({"a/data.pkl": pickle + b".", "a/data/0": bytes(4)})


TENSORS = {
    "x.npy": npy,
    "inputs.npz": lambda shape: zipped({"x.npy": npy(shape)}),
    "model.safetensors": safetensors,
    "pytorch_model.bin": lambda shape: saved(b"}U\x01w" + pickled_tensor(shape) + b"s"),
    "model.pt2": lambda shape: zipped(program(weight_shape=shape)),
}


@pytest.mark.parametrize("name", TENSORS)
def test_shapes_that_overflow(refused, name):
    # In 64 bits, the first three come to 0, 4 and 0 bytes.
    for shape in [[2**32, 2**32], [2**62 + 1], [0, 2**62, 2**62], [2**38]]:
        assert "limit of 256 GiB" in refused(name, TENSORS[name](shape))
    assert re.search(
        "8 dimensions|dimensions; the limit is 8", refused(name, TENSORS[name]([1] * 9))
    )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("x.npy", "but 4 follow the header"),
        ("inputs.npz", "but 4 follow the header"),
        ("model.safetensors", "it has 4 bytes"),
        ("pytorch_model.bin", PAST_ALLOWANCE),
        ("model.pt2", PAST_ALLOWANCE),
    ],
)
def test_a_large_shape_without_its_elements(refused, name, cause):
    assert cause in refused(name, TENSORS[name]([2**17, 2**18]))


def test_a_header_longer_than_its_file(refused):
    assert "the limit is 64 KiB" in refused("x.npy", b"\x93NUMPY\2\0" + b"\xff" * 8)
    assert "no safetensors header" in refused("model.safetensors", b"\xff" * 16)


# ---- Pickles

PICKLES = {
    "nested": (b")" + b"\x85" * 1_000_000, "not a dictionary of tensors"),
    "inflated": (b"(" * (8 * MIB), PAST_ALLOWANCE),
    "long-string": (b"X\xff\xff\xff\xff", "cut short"),
    "far-memo": (b"Nr\xff\xff\xff\xff", "malformed"),
    "long-name": (b"}X\0\x08\0\0" + b"w" * 2048 + pickled_tensor([1]) + b"s", "limit of 1024"),
    "many-copies": (pickled_tensor([2**20]) * 1000, PAST_ALLOWANCE),
}


@pytest.mark.parametrize("kind", PICKLES)
def test_pickles(refused, kind):
    pickle, cause = PICKLES[kind]
    assert cause in refused("pytorch_model.bin", saved(pickle))


def test_a_pickle_of_too_many_steps(refused):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a/data.pkl", b"(" * (5 * MIB))
    assert "limit of 4194304 steps" in refused("pytorch_model.bin", file.getvalue())


@pytest.mark.parametrize(
    "pickle",
    [b")" + b"\x85" * 1_000_000, b"]q\0h\0a", b")" + b"q\0h\0\x86" * 60],
    ids=["nested", "circular", "doubling"],
)
def test_sample_inputs_without_end(refused, pickle):
    assert "nests too deeply" in refused("model.pt2", zipped(program(samples=saved(pickle))))


# ---- Programs


def test_a_program_of_too_many_tables(refused):
    nodes = [node("aten.triu_indices.default", f"t{i}", row=2048, col=2048) for i in range(1000)]
    assert "past the limit of 128 MiB" in refused("model.pt2", zipped(program(nodes)))


def test_a_program_of_too_many_operations(tank, tmp_path):
    nodes = [
        node("aten.new_zeros.default", "long", self=tensor("x"), size={"as_ints": [2**30]}),
        node("aten.diff.default", "y", self=tensor("long"), n=2**29),
    ]
    (path := tmp_path / "model.pt2").write_bytes(zipped(program(nodes)))
    message = refusal(tank, "import", path, "--name", "m", memory_mib=1024, cpu_seconds=20)
    assert "limit of 1048576 operations" in message


def test_sizes_that_share_their_operands_cost_no_more_than_their_number(tank, tmp_path):
    def size(name):
        return {"as_sym_int": {"as_name": name}}

    nodes = [node("aten.sym_size.int", "s0", self=tensor("x"), dim=0)]
    for i in range(60):
        nodes += [
            node("_operator.floordiv", f"half{i}", a=size(f"s{i}"), b=2),
            node("torch.sym_max", f"s{i + 1}", a=size(f"s{i}"), b=size(f"half{i}")),
        ]
    nodes.append(node("aten.arange.default", "y", end=size("s60")))
    members = program(nodes, samples=saved(pickled_tensor([4])), dynamic_length=4)
    (path := tmp_path / "model.pt2").write_bytes(zipped(members))
    assert "is fixed" not in capped(tank, "import", path, "--name", "m", status=0).stderr
