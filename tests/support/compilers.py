"""Mesa's drivers for real GPUs, over a DRM shim that stands in for the kernel. They compile shaders
and report on them, but run nothing, so they suit `tank run --compile-only`."""

import sys
from pathlib import Path

from support import Tank, missing

MESA = Path(sys.prefix).parent / "mesa"

# The driver's manifest, its shim, and the setting that picks the GPU.
COMPILERS = {
    "navi31": ("radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi31"}),
    "gfx1201": ("radeon", "amdgpu", {"AMDGPU_GPU_ID": "gfx1201"}),
    "ampere": ("nouveau", "nouveau", {"NOUVEAU_CHIPSET": "172"}),
    "adreno740": ("freedreno", "freedreno", {"FD_GPU_ID": "740"}),
    "apple": ("asahi", "asahi", {}),
}


def on_compiler(tank, name):
    """The same command and store, with that GPU as the only Vulkan device."""
    driver, shim, env = COMPILERS[name]
    manifest = MESA / f"usr/share/vulkan/icd.d/{driver}_icd.json"
    library = next(MESA.glob(f"usr/lib/*/lib{shim}_noop_drm_shim.so"), None)
    if not library or not manifest.exists():
        missing(f"Mesa's driver for {name}")
    # They need a later C library than the system's, and so its dynamic loader too.
    folder = library.parent
    loader = next(folder.glob("ld-linux*"))
    prefix = [loader, "--library-path", f"{folder}:/usr/lib/{folder.name}", "--preload", library]
    return Tank(tank.home, {**env, "VK_DRIVER_FILES": str(manifest)}, prefix)
