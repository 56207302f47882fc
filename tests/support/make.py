"""Running make from a test, apart from the make that runs the tests."""

import os
import re
import subprocess

from support import ROOT

VERSION = re.search(r'"(.+)"', (ROOT / "tank/base/version.h").read_text())[1]


def make(*args, folder=ROOT, status=0, env=None):
    own = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    done = subprocess.run(
        ["make", *map(str, args)],
        cwd=folder,
        env={**own, "SETUP": "no", **(env or {})},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
    return done


def make_deb(folder, env=None):
    """The package, made in a folder of the test's own."""
    make("deb", f"RELEASE_DIR={folder}", env=env)
    [package] = folder.glob(f"tank_{VERSION}_*.deb")
    return package


def make_dist(folder, source=ROOT):
    make("dist", f"RELEASE_DIR={folder}", folder=source)
    return folder / f"tank-{VERSION}.tar.gz"
