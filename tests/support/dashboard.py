"""A running `tank serve`, and made-up run records to send to it."""

import gzip
import http.client
import json
import subprocess
import time
from collections import namedtuple
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from urllib.parse import urlencode

DAY = 86400
TONIGHT = int(time.time()) - 3600

Answer = namedtuple("Answer", "status headers body")


class Server:
    def __init__(self, url, token, pid):
        self.url = url
        self.token = token
        self.pid = pid

    def request(self, method, path, body=None, headers=None):
        address = self.url.removeprefix("http://")
        with closing(http.client.HTTPConnection(address, timeout=300)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def text(self, path):
        answer = self.request("GET", path)
        assert answer.status == 200, answer.body
        return answer.body.decode()

    def api(self, route, **parameters):
        return json.loads(self.text(f"/api/v1/{route}?{urlencode(parameters)}"))

    def post(self, route, body, status=200):
        """Sends JSON, or bytes as they are, with the token."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"}
        answer = self.request("POST", f"/api/v1/{route}", data, headers)
        assert answer.status == status, answer.body
        return json.loads(answer.body)

    def send(self, record):
        """Sends a record, and gives the changes that it brought to light."""
        return self.post("records", pack(record))["changes"]


@contextmanager
def serve(tank, token=None, options=(), listen="127.0.0.1:0", env=None, **more):
    """`tank serve` on a free port, until the block ends."""
    command = [*tank.command, "serve", "--listen", listen, *map(str, options)]
    env = {**tank.env, **(env or {}), "TANK_SERVER_TOKEN": token or ""}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True, **more) as process:
        try:
            yield Server(process.stdout.readline().split()[-1], token, process.pid)
        finally:
            process.terminate()
    assert process.returncode == 0


def pack(record):
    return gzip.compress(json.dumps(record).encode(), 1)


def result(model="m", case="c", target="t", status="pass", **more):
    outcome = {"pass": "pass", "infra": "infra"}.get(status, "failure")
    names = {"model": model, "case": case, "target": target}
    return {**names, "status": status, "outcome": outcome, **more}


def record(night, results, **more):
    """The record of a night: 0 is tonight, and -1 the night before."""

    def moment(seconds):
        return datetime.fromtimestamp(TONIGHT + night * DAY + seconds, UTC).isoformat()

    times = {"started": moment(0), "finished": moment(600)}
    shard = {"run_id": f"night{night}", "shard": 0, "shard_count": 1}
    return {"format": 1, **shard, **times, "results": results, **more}
