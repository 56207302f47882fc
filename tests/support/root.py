"""A minimal Debian, as a stranger's machine, with this machine's way of reaching its mirrors.

Commands enter it through namespaces of their own, so no mount or process outlives them.
"""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from support import program

OWN_RELEASE = platform.freedesktop_os_release().get("VERSION_CODENAME")
USER = "stranger"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NETWORK_VARIABLES = re.compile(
    r"(?i:(https?|no|all)_proxy)|(PIP|UV)_(?!CACHE).*|HF_(ENDPOINT|HUB_(?!CACHE).*)"
    r"|SSL_CERT_(FILE|DIR)|(CURL|REQUESTS)_CA_BUNDLE"
)
NETWORK_FILES = (
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/pip.conf",
    "/etc/uv",
    "/usr/local/share/ca-certificates",
)
PRIVATE = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
# Unlike chroot, pivot_root leaves users free to make namespaces, as the tests do.
ENTER = """set -e
mount --bind "$1" "$1" && cd "$1" && shift
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs tmpfs dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
pivot_root . mnt && cd / && umount --lazy mnt
"$@"
"""


def output(*command):
    return subprocess.check_output(command, text=True)


def debian_sources(release):
    """(URI, suite, component) for that release, in the Debian archives that this machine uses."""
    fields = "$(REPO_URI) $(CODENAME) $(COMPONENT)"
    command = "apt-get", "indextargets", "--format", fields, "Origin: Debian", "Component: main"
    rows = {tuple(line.split()) for line in output(*command).splitlines()}
    return sorted(
        (uri, suite.replace(OWN_RELEASE, release), component)
        for uri, suite, component in rows
        if suite.startswith(OWN_RELEASE)
    )


class Root:
    def __init__(self, path):
        self.path = Path(path)
        self.home = self.path / "home" / USER

    @classmethod
    def create(cls, path, release):
        root, sources = cls(path), debian_sources(release)
        mirror = next(uri for uri, suite, _ in sources if suite == release)
        bootstrap = [program("debootstrap"), "--variant=minbase", release, path, mirror]
        subprocess.run([*PRIVATE, *bootstrap], check=True)

        for name in filter(os.path.exists, NETWORK_FILES):
            (root.path / name[1:]).parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["cp", "-rLT", name, root.path / name[1:]], check=True)
        root.write("etc/apt/sources.list", "".join(f"deb {' '.join(row)}\n" for row in sources))
        root.write("etc/apt/apt.conf.d/90network", output("apt-config", "dump", "Acquire"))
        root.write("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)  # Starts no servers.
        root.run(f"useradd --create-home {USER} && apt-get update -qq", user="root")
        return root

    def remove(self):
        shutil.rmtree(self.path)

    def write(self, name, text, mode=0o644):
        (self.path / name).write_text(text)
        (self.path / name).chmod(mode)

    def install(self, *packages):
        command = "DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends"
        self.run(" ".join([command, *packages]), user="root")

    def packages(self):
        return set(self.run("dpkg-query -W -f '${Package}\\n'").split())

    def run(self, script, user=USER, status=0):
        """Runs a script in that user's home, and gives all that it printed."""
        env = {name: os.environ[name] for name in filter(NETWORK_VARIABLES.fullmatch, os.environ)}
        become = ["runuser", "-u", user, "--", "sh", "-c", f"cd && {script}"]
        lines = []
        with subprocess.Popen(
            [*PRIVATE, "sh", "-c", ENTER, "sh", self.path, *become],
            env={**env, "PATH": PATH},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            for line in process.stdout:
                print(line, end="", flush=True)  # For `pytest -s`, since some take many minutes.
                lines.append(line)
        assert process.returncode == status, f"{script} exited {process.returncode}"
        return "".join(lines)
