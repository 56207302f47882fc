"""A Slurm cluster of this one machine, on loopback."""

import contextlib
import getpass
import os
import socket
import subprocess

from support import program
from support.servers import free_ports, is_listening, serving


@contextlib.contextmanager
def slurm(folder):
    """The environment in which Slurm's commands reach it."""
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    controller, node = free_ports(2)
    key, munge, config = folder / "munge.key", folder / "munge.sock", folder / "slurm.conf"
    for name in "munged", "slurmctld", "slurmd":
        (folder / name).mkdir()
    key.touch(0o600)
    key.write_bytes(os.urandom(128))
    settings = {
        "ClusterName": "tank",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={munge}",
        "SlurmUser": user,
        "SlurmdUser": user,
        "SlurmctldPort": controller,
        "SlurmdPort": node,
        "SlurmctldPidFile": folder / "slurmctld.pid",
        "SlurmdPidFile": folder / "slurmd.pid",
        "StateSaveLocation": folder / "slurmctld",
        "SlurmdSpoolDir": folder / "slurmd",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2",
        "PartitionName": "gpu Nodes=ALL Default=YES State=UP",
    }
    config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    env = {"SLURM_CONF": str(config)}

    def is_idle():
        if not is_listening(node):
            return False
        states = subprocess.run([program("sinfo"), "-ho", "%T"], env=env, capture_output=True)
        return states.stdout.strip() == b"idle"

    munged = [program("munged"), "-F", "--force", f"--key-file={key}", f"--socket={munge}"]
    munged += [f"--pid-file={folder}/munged.pid", f"--seed-file={folder}/munged.seed"]
    daemons = {
        "munged": (munged, munge.exists),
        "slurmctld": ([program("slurmctld"), "-D", "-f", config], lambda: is_listening(controller)),
        "slurmd": ([program("slurmd"), "-D", "-f", config], is_idle),
    }
    with contextlib.ExitStack() as stack:
        for name, (command, is_ready) in daemons.items():
            stack.enter_context(serving(command, folder / name, is_ready))
        yield env
