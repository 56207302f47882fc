"""The ways in that the README gives, each on a minimal Debian and as an ordinary user."""

import json
import os
import re
import shutil

import pytest

from support import ROOT, program
from support.make import make_deb
from support.root import OWN_RELEASE, USER, Root
from support.servers import free_ports, is_listening, serving

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(os.geteuid() != 0, reason="only root can run debootstrap"),
]


@pytest.fixture
def root(release, tmp_path):
    root = Root.create(tmp_path / "root", release)
    yield root
    root.remove()


def check_the_night(root, tank):
    """The main job left a pass for every model of the default zoo, and a report."""
    models = json.loads(root.run(f"{tank} gen --list label:default --json"))["models"]
    results = json.loads(root.run(f"{tank} report --json"))["results"]
    assert {result["model"] for result in results} == {model["name"] for model in models}
    assert {result["status"] for result in results} == {"pass"}
    assert any(root.home.glob(".local/share/tank/**/index.html"))


# A package suits the release that it was made on.
@pytest.mark.parametrize("release", [OWN_RELEASE])
def test_the_package_runs_the_main_job(root, tmp_path):
    before = root.packages()
    root.install(f"/tmp/{os.path.basename(shutil.copy(make_deb(tmp_path), root.path / 'tmp'))}")
    added = root.packages() - before
    assert {name for name in added if not name.startswith("lib")} <= {
        "tank",
        "ca-certificates",
        "openssl",
    }
    assert not re.search("llvm|mlir|python|-dev", " ".join(added))

    assert "mesa-vulkan-drivers" in root.run("tank devices", status=3)
    root.install("mesa-vulkan-drivers")
    root.run("tank nightly")
    check_the_night(root, "tank")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
@pytest.mark.parametrize("release", ["bookworm", "trixie"])
def test_both_readme_commands_pass_in_a_clone(root, tmp_path):
    root.install("git", "make", "sudo")
    root.write(f"etc/sudoers.d/{USER}", f"{USER} ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    [port] = free_ports(1)
    daemon = [program("git"), "daemon", "--listen=127.0.0.1", f"--port={port}", "--export-all"]
    with serving([*daemon, f"--base-path={ROOT}"], tmp_path, lambda: is_listening(port)):
        root.run(f"git clone -q git://127.0.0.1:{port}/ clone")

    root.run("cd clone && make nightly")
    check_the_night(root, "clone/build/tank")

    root.run("cd clone && sudo make install && cd && mv clone away && rm -r .local/share/tank")
    root.run("tank nightly")
    check_the_night(root, "tank")

    said = root.run("mv away clone && cd clone && make test")
    skipped = set(re.findall(r"^SKIPPED .*: (.*) is not installed", said, re.MULTILINE))
    assert skipped <= {"conda lavapipe", "GCC 14", "oras", "weed"}  # These come through micromamba.
