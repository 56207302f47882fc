"""SHARK's tank folders, read and written with numpy as SHARK does."""

import hashlib
import re

import numpy as np
import pytest

from support.foreign import Sample, affine

PAIR = """func.func @main(%x: tensor<2xi32>, %y: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %0 = arith.subi %x, %y : tensor<2xi32>
  return %0, %y : tensor<2xi32>, tensor<2xi32>
}"""


def save(folder, file, sample, goldens):
    folder.mkdir()
    (folder / file).write_text(sample.ir)
    np.savez(folder / "inputs.npz", *sample.inputs)
    np.savez(folder / "golden_out.npz", *goldens)
    np.save(folder / "function_name", np.array(re.search(r"@(\w+)", sample.ir)[1]))
    np.save(folder / "hash", np.array(hashlib.blake2b(sample.ir.encode()).hexdigest()))
    return folder


def passes(tank, name):
    return [result["status"] for result in tank.json("run", name)["results"]] == ["pass"]


@pytest.mark.parametrize("rows", [1, 12])
@pytest.mark.parametrize("is_split", [True, False])
def test_a_lone_output_is_read_whole_or_split(tank, tmp_path, rows, is_split):
    sample = affine(rows)
    goldens = sample.goldens[0] if is_split else sample.goldens
    report = tank.json("import", save(tmp_path / "m_torch_BS1", "m_torch.mlir", sample, goldens))
    assert (report["name"], report["format"], report["warnings"]) == ("m_torch_BS1", "shark", [])
    assert passes(tank, "m_torch_BS1")


def test_two_outputs_go_both_ways(tank, tmp_path):
    sample = Sample(PAIR, np.int32([[5, 7], [1, 2]]), np.int32([[4, 5], [1, 2]]))
    folder = save(tmp_path / "pair_tf", "pair_tf_linalg.mlir", sample, sample.goldens)
    tank("import", folder, "--name", "pair")
    assert passes(tank, "pair")
    tank("export", "pair", tmp_path / "new_tf", "--format", "shark")
    assert (tmp_path / "new_tf/new_tf.mlir").read_text() == PAIR
    assert np.array_equal(
        list(np.load(tmp_path / "new_tf/golden_out.npz").values()), sample.goldens
    )


def test_the_static_form_is_chosen_and_a_stale_hash_is_a_warning(tank, tmp_path):
    folder = save(tmp_path / "m_torch", "m_torch.mlir", affine(), affine().goldens[0])
    (folder / "m_dynamic_torch.mlir").write_text("never read")
    (folder / "m_torch.mlir").write_text(affine().ir + "// Edited.\n")
    assert "hash.npy is not the hash" in tank("import", folder).stderr
    (folder / "other.mlir").write_text(affine().ir)
    assert "both m_torch.mlir and other.mlir" in tank("import", folder, status=2).stderr


def test_rows_that_do_not_fit_are_refused(tank, tmp_path):
    rows = [np.zeros(3, np.float32), np.zeros(4, np.float32)]
    folder = save(tmp_path / "m_torch", "m_torch.mlir", affine(), rows)
    assert "not its rows" in tank("import", folder, status=2).stderr


def test_an_export_has_the_layout_that_sharks_loader_reads(tank, tmp_path):
    sample, folder = affine(rows=12, size=600), tmp_path / "big_torch"
    tank("import", *sample.write(tmp_path), "--name", "m")
    tank("export", "m", folder, "--format", "shark")

    ir = (folder / "big_torch.mlir").read_bytes()
    assert b"?" not in ir and b"%arg1" not in ir
    assert str(np.load(folder / "function_name.npy")) == "forward"
    assert str(np.load(folder / "hash.npy")) == hashlib.blake2b(ir).hexdigest()
    assert np.array_equal(list(np.load(folder / "inputs.npz").values()), sample.inputs)
    assert np.array_equal(list(np.load(folder / "golden_out.npz").values()), sample.goldens[0])
    tank("import", folder)
    assert passes(tank, "big_torch")

    assert "called m_torch" in tank("export", "m", tmp_path / "out", "--format", "shark").stderr
    assert (tmp_path / "out/m_torch.mlir").read_bytes() == ir
