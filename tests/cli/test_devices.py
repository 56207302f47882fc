"""`tank devices` on machines that lack something. Each is staged in a mount namespace."""

import json
import subprocess

import pytest

from support import BINARY, lavapipe, private_mounts

NVIDIA, AMD, INTEL = "0x10de", "0x1002", "0x8086"
DISPLAY, NETWORK = "0x030200", "0x020000"
# Without its capabilities, root is kept out of a file as any user is.
STAGE = """mount --bind "$1/dev" /dev && mount --bind "$1/bus" /sys/bus &&
mount --bind "$1/drivers" /usr/share/vulkan/icd.d && shift &&
exec setpriv --bounding-set=-all --inh-caps=-all "$@"
"""


@pytest.fixture
def machine(tank, tmp_path):
    """Runs the command where there are only these PCI devices, nodes and drivers."""

    def run(*args, pci=(), nodes=None, has_lavapipe=True, env=None):
        for name in "dev/dri", "bus/pci/devices", "drivers":
            (tmp_path / name).mkdir(parents=True, exist_ok=True)
        for index, (vendor, kind) in enumerate(pci):
            device = tmp_path / f"bus/pci/devices/0000:0{index}:00.0"
            device.mkdir(exist_ok=True)
            (device / "vendor").write_text(vendor + "\n")
            (device / "class").write_text(kind + "\n")
        for name, mode in (nodes or {}).items():
            (tmp_path / "dev" / name).touch(mode)
        if has_lavapipe:
            with open(lavapipe("debian")["VK_DRIVER_FILES"]) as manifest:
                (tmp_path / "drivers/lvp.json").write_text(manifest.read())
        own = {k: v for k, v in tank.env.items() if not k.startswith(("VK_", "NVIDIA_"))}
        nowhere = {"XDG_DATA_DIRS": "/usr/share", "HOME": str(tmp_path)}
        command = [*private_mounts(), "sh", "-c", STAGE, "sh", tmp_path, BINARY, *args]
        return subprocess.run(
            command, env={**own, **nowhere, **(env or {})}, capture_output=True, text=True
        )

    return run


CAPABILITIES = "NVIDIA_DRIVER_CAPABILITIES"


@pytest.mark.parametrize(
    ("pci", "nodes", "env", "advice"),
    [
        (AMD, {}, {}, "start the container with --device /dev/dri"),
        (INTEL, {"dri/renderD128": 0o000}, {}, "may not open /dev/dri/renderD128; join the group"),
        (AMD, {"dri/renderD128": 0o600}, {}, "(on Debian, mesa-vulkan-drivers)"),
        (NVIDIA, {}, {}, "There is no /dev/nvidiactl"),
        (None, {"nvidiactl": 0o600}, {CAPABILITIES: "compute,utility"}, "compute,graphics,utility"),
        (NVIDIA, {"nvidiactl": 0o600}, {"NVIDIA_VISIBLE_DEVICES": "0"}, "compute,graphics,utility"),
        (NVIDIA, {"nvidiactl": 0o600}, {CAPABILITIES: "all"}, "nvidia-vulkan-icd"),
    ],
)
def test_a_gpu_that_vulkan_does_not_offer_is_explained(machine, pci, nodes, env, advice):
    done = machine("devices", "--json", pci=[(pci, DISPLAY)] if pci else [], nodes=nodes, env=env)
    assert [device["type"] for device in json.loads(done.stdout)["devices"]] == ["cpu"]
    assert done.returncode == 0 and advice in done.stderr


def test_a_machine_without_a_gpu_gets_no_advice(machine):
    done = machine("devices", pci=[(INTEL, NETWORK), ("0x1234", DISPLAY)])
    assert (done.returncode, done.stderr) == (0, "")


def test_asking_for_the_absent_gpu_gives_the_advice_too(machine, tank):
    tank("gen", "embedding-bag-toy")
    done = machine("run", "embedding-bag-toy", "--device", "RTX", pci=[(NVIDIA, DISPLAY)])
    assert done.returncode == 3 and "There is no /dev/nvidiactl" in done.stdout + done.stderr


def test_with_no_driver_it_says_what_to_install(machine):
    done = machine("devices", has_lavapipe=False)
    assert done.returncode == 3 and "mesa-vulkan-drivers" in done.stderr


def test_a_driver_that_does_not_load_is_named(tank, tmp_path):
    driver = {"library_path": "libGLX_absent.so.0", "api_version": "1.3.0"}
    manifest = tmp_path / "absent.json"
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    said = tank("devices", env={"VK_DRIVER_FILES": str(manifest)}, status=3).stderr
    assert f"VK_DRIVER_FILES={manifest}" in said
    assert "libGLX_absent.so.0: cannot open shared object file" in said
