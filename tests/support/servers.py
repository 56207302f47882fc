"""Real servers on loopback: nginx, SeaweedFS (S3) and Debian's OCI registry.

Each is a context manager that takes a folder of its own, and stops its process on the way out.
"""

import base64
import contextlib
import getpass
import hashlib
import json
import os
import random
import signal
import socket
import subprocess
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from support import program

USER, PASSWORD = "nightly", "s3cr3t:pa55/word"
TOKEN = "b34r3r-t0k3n"
ACCESS_KEY, SECRET_KEY = "AKIATANKTEST", "s3cr3t+k3y/0fth3buck3t"


@dataclass
class Remote:
    """A location, with the options and environment that reach it."""

    location: str
    options: tuple = ()
    env: dict = field(default_factory=dict)

    def run(self, tank, command, *args, env=None, **options):
        env = {**self.env, **(env or {})}
        return tank(command, self.location, *args, *self.options, env=env, **options)

    def json(self, tank, command, *args, **options):
        return json.loads(self.run(tank, command, *args, "--json", **options).stdout)


def free_ports(count):
    """From below the range that the kernel hands out, so they stay free while a server starts."""
    chosen = random.SystemRandom().sample(range(10_000, 32_000), 10 * count)
    return [port for port in chosen if not is_listening(port)][:count]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(command, folder, is_ready):
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 180
        while not is_ready():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-1000:]
            time.sleep(0.05)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
        + ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert],
        check=True,
        capture_output=True,
    )
    return cert, key


@dataclass
class Nginx:
    """Serves `root` openly on `port`, and with TLS to those who have TOKEN on `secure_port`."""

    root: Path
    port: int
    secure_port: int
    cert: Path

    def remote(self, secure=True):
        """A new folder to push to, and the remote that serves it."""
        name = uuid.uuid4().hex
        if not secure:
            return self.root / name, Remote(f"http://127.0.0.1:{self.port}/{name}")
        env = {"SSL_CERT_FILE": str(self.cert), "TANK_REMOTE_TOKEN": TOKEN}
        return self.root / name, Remote(f"https://127.0.0.1:{self.secure_port}/{name}", env=env)


@contextlib.contextmanager
def nginx(folder):
    cert, key = certificate(folder)
    server = Nginx(folder / "root", *free_ports(2), cert)
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    (folder / "nginx.conf").write_text(f"""
        daemon off; user {getpass.getuser()}; pid {folder}/nginx.pid; events {{}}
        http {{
          {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
          access_log off; sendfile on; root {server.root};
          server {{ listen 127.0.0.1:{server.port}; }}
          server {{
            listen 127.0.0.1:{server.secure_port} ssl;
            ssl_certificate {cert}; ssl_certificate_key {key};
            if ($http_authorization != "Bearer {TOKEN}") {{ return 401; }}
          }}
        }}""")
    command = [program("nginx"), "-c", folder / "nginx.conf"]
    with serving(command, folder, lambda: is_listening(server.secure_port)):
        yield server


@dataclass
class Seaweed:
    """An S3 service with the bucket "tank"."""

    port: int

    def remote(self, prefix=None):
        """A new prefix in the bucket."""
        env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ENDPOINT_URL_S3": "",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_SESSION_TOKEN": "",
        }
        return Remote(f"s3://tank/{prefix or uuid.uuid4().hex}", env=env)

    def call(self, method, path, body=""):
        """Whether a signed request succeeded."""
        command = ["curl", "-sf", "-X", method, "--aws-sigv4", "aws:amz:us-east-1:s3"]
        command += ["-u", f"{ACCESS_KEY}:{SECRET_KEY}", f"http://127.0.0.1:{self.port}/{path}"]
        command += ["-H", f"x-amz-content-sha256: {hashlib.sha256(body.encode()).hexdigest()}"]
        command += ["-H", "Content-Type: text/plain", "--data-binary", body] if body else []
        return subprocess.run(command, capture_output=True).returncode == 0


@contextlib.contextmanager
def seaweed(folder):
    identity = {
        "name": USER,
        "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ["s3", "master", "volume", "filer"]
    flags = [f"-{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = free_ports(len(flags))
    command = [program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += [f"{flag}={port}" for flag, port in zip(flags, ports, strict=True)]
    command += ["-master.telemetry=false", "-master.peers=none", "-volume.max=64"]
    command += ["-master.volumeSizeLimitMB=1024", "-s3", "-s3.port.iceberg=0", "-s3.config=s3.json"]
    server = Seaweed(ports[0])

    def is_ready():
        if not is_listening(server.port):
            return False
        server.call("PUT", "tank")
        return server.call("PUT", "tank/ready", "yes")

    try:
        with serving(command, folder, is_ready):
            yield server
    finally:
        for port in ports:
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink(missing_ok=True)


@dataclass
class Registry:
    port: int
    folder: Path

    def remote(self, repository=None):
        """A new repository, for a user who has not logged in."""
        location = f"oci://127.0.0.1:{self.port}/team/{repository or uuid.uuid4().hex}"
        env = {"DOCKER_CONFIG": str(self.folder / "no-login"), "TANK_REGISTRY_USER": ""}
        return Remote(location, ("--plain-http",), env)


@contextlib.contextmanager
def registry(folder, auth=None):
    """`auth` is that section of the registry's configuration."""
    server = Registry(*free_ports(1), folder)
    config = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": f"127.0.0.1:{server.port}", "secret": "tank"},
        **({"auth": auth} if auth else {}),
    }
    (folder / "config.yml").write_text(json.dumps(config))
    command = [program("docker-registry"), "serve", "config.yml"]
    with serving(command, folder, lambda: is_listening(server.port)):
        yield server


def basic_auth(folder):
    """The `auth` of a registry that asks for USER and PASSWORD."""
    command = [program("htpasswd"), "-Bbc", folder / "htpasswd", USER, PASSWORD]
    subprocess.run(command, check=True, capture_output=True)
    return {"htpasswd": {"realm": "tank", "path": str(folder / "htpasswd")}}


def basic_credentials():
    return base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
