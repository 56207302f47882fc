"""tank cross-built for arm64, and run under emulation, makes the same artifacts as it does here."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import missing, program, zoo
from support.make import make, make_dist
from support.published import digests
from support.seeded import write_form

SYSROOT = Path(sys.prefix).parent / "arm64"


def cross_build(folder, emulator):
    """Builds the source archive, as docs/install.md says to."""
    subprocess.run(["tar", "-xf", make_dist(folder)], cwd=folder, check=True)
    [sources] = (path.parent for path in folder.glob("*/Makefile"))
    make(
        "build/tank",
        f"CC={program('aarch64-linux-gnu-gcc')} --sysroot={SYSROOT}",
        f"CXX={program('aarch64-linux-gnu-g++')} --sysroot={SYSROOT}",
        f"LLVM_CONFIG={' '.join(emulator)} {SYSROOT}/usr/lib/llvm-22/bin/llvm-config",
        "CFLAGS=-O2",
        "LDFLAGS=",
        folder=sources,
        env={
            "PKG_CONFIG_SYSROOT_DIR": str(SYSROOT),
            "PKG_CONFIG_LIBDIR": f"{SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig",
        },
    )
    return sources / "build/tank"


@pytest.mark.full
def test_the_small_zoo_and_random_models_keep_their_digests(tank, worker, tmp_path):
    if not (SYSROOT / "packages.txt").exists():
        missing("the arm64 sysroot")
    emulator = [program("qemu-aarch64"), "-L", str(SYSROOT)]
    worker.command = [*emulator, cross_build(tmp_path, emulator)]
    assert digests(worker.json("gen", *zoo.SMALL)) == digests(tank.json("gen", *zoo.SMALL))
    # The small zoo has no model like these.
    for form in "hstu f32", "bottlenecks f16", "bert int8", "dcn bf16":
        spec = write_form(tmp_path, form)
        assert digests(worker.json("gen", spec)) == digests(tank.json("gen", spec)), form

    fuzz = "fuzz", "--seed=1", "--count=50", "--compile-only", "--backend=command"
    fuzz += ("--compile-command=cp {ir} {compiled}",)
    assert worker.json(*fuzz)["digest"] == tank.json(*fuzz)["digest"]
