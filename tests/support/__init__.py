"""What tests and benchmarks share: the binary, the installed tools and the Vulkan drivers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = ROOT / "build" / "tank"
CONDA = Path(sys.prefix).parent / "conda"
CHROMIUM = Path("/usr/lib/chromium")
FULL = bool(os.environ.get("TANK_TEST_FULL"))

# Debian's lavapipe and conda-forge's newer one fail in different ways.
LAVAPIPES = {"debian": Path("/usr/share/vulkan/icd.d"), "conda": CONDA / "share/vulkan/icd.d"}
DRIVERS = [*LAVAPIPES, "swiftshader"]  # All that run shaders.

random = np.random.default_rng(0)  # conftest.py seeds it anew for each test.


def rounds(quick, full):
    """How many rounds a seeded test runs under `make test`, and under `make test-full`."""
    return full if FULL else quick


def missing(what):
    """Skips a test for want of a tool, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name):
    """The path of a program that scripts/setup.sh installs."""
    folders = [Path(sys.prefix) / "bin", os.environ["PATH"], "/usr/sbin", CONDA / "bin"]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(name)


def lavapipe(name):
    """The environment in which that lavapipe is the only Vulkan driver."""
    manifest = next(LAVAPIPES[name].glob("lvp_icd*.json"), None) or missing(f"{name} lavapipe")
    return {"VK_DRIVER_FILES": str(manifest)}


def lavapipe_library():
    """The file of Debian's lavapipe. Debian 13's manifest gives only its name."""
    return next(Path("/usr/lib").glob("*/libvulkan_lvp.so"), None) or missing("debian lavapipe")


def on_driver(name):
    """The environment in which that one of DRIVERS is the only Vulkan driver."""
    if name in LAVAPIPES:
        return lavapipe(name)
    manifest = {"swiftshader": CHROMIUM / "vk_swiftshader_icd.json"}[name]
    return {"VK_DRIVER_FILES": str(manifest if manifest.exists() else missing(name))}


def private_mounts():
    """What to put before a command, so that it may mount file systems that only it sees."""
    prefix = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this kernel gives users no mount namespace of their own")
    return prefix


def ordinary_user():
    """What to put before a command, so that file permissions bind it even if we are root."""
    return (
        [*private_mounts()[:1], "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    )


class Tank:
    """The command, on a store of its own. A shell that is given `env` finds it as `tank`."""

    def __init__(self, home, env=None, prefix=()):
        self.home = Path(home)
        self.command = [*prefix, BINARY]
        path = f"{BINARY.parent}:{sys.prefix}/bin:{os.environ['PATH']}"
        self.env = {**os.environ, "PATH": path, "TANK_HOME": str(home)}
        self.env.pop("TANK_WEBHOOK_URL", None)  # A developer's own must not hear of tests.
        self.env |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        self.env.pop("AWS_PROFILE", None)
        self.env["MESA_SHADER_CACHE_DISABLE"] = "false"  # Tests compile much the same shaders.
        self.env.update(env or {})

    def __call__(self, *args, status=0, env=None, **options):
        """Runs the command, and checks its exit status unless `status` is None."""
        done = subprocess.run(
            [*self.command, *map(str, args)],
            env={**self.env, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            **options,
        )
        assert status in (None, done.returncode), (
            f"tank {' '.join(map(str, args))} exited {done.returncode}, not {status}\n"
            f"{done.stdout[-4000:]}{done.stderr[-4000:]}"
        )
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)
