"""What interface.yaml lists was released, and stays. What is new is added to it.

The interface is found as a user finds it: from --help, from what a wrong key is answered with, and
from the output of a job that goes wrong. Each exit status is checked where it comes about.
"""

import inspect
import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import yaml

import tank_zoo
from support import Tank, stateful
from support.dashboard import record, result, serve
from support.faults import WRONG_SQRT, damaged_opcode
from support.published import flip_bit, layer_of
from support.relay import Answer, Relay
from support.seeded import NET

RELEASED = Path(__file__).with_name("interface.yaml")
WRONG = "zzzzzzzzzzzzzzzz"
# Their keys are data.
FREE_FORM = {"counters", "forms", "demands", "labels", "provenance", "statistics"}
FREE_FORM |= {"binaries", "variables"}

PAGES = "index.html runs.html run/good.html compare.html?before=good&after=bad model/roots.html"
PAGES += " result/2.html zoo.html ir/roots.mlir reproducer/2.zip refs/latest"
ROUTES = "runs runs/bad results results/2 models models/roots changes compare?before=good&after=bad"

SQUARE = """func.func @forward(%x: tensor<1xf16>) -> tensor<1xf16> {
  %y = arith.mulf %x, %x : tensor<1xf16>
  return %y : tensor<1xf16>
}"""

POLE = """func.func @forward(%x: tensor<8xf32>) -> tensor<8xf32> {
  %one = arith.constant dense<1.0> : tensor<8xf32>
  %root = math.sqrt %x : tensor<8xf32>
  %excess = arith.subf %root, %one : tensor<8xf32>
  %y = arith.divf %one, %excess : tensor<8xf32>
  return %y : tensor<8xf32>
}"""


class Interface(defaultdict):
    """The words that each subject offers."""

    def __init__(self, tank):
        super().__init__(set)
        self.tank = tank

    def keys_of(self, subject, value):
        if isinstance(value, list):
            for item in value:
                self.keys_of(f"{subject}[]", item)
        elif isinstance(value, dict):
            for key, member in value.items():
                self[subject].add(key)
                if key not in FREE_FORM:
                    self.keys_of(f"{subject}.{key}", member)
                elif key in ("counters", "forms"):
                    self.keys_of(f"{subject}.{key}", list((member or {}).values()))

    def call(self, command, *words, **options):
        document = self.tank.json(command, *words, **options)
        self.keys_of(f"tank {command} --json ", document)
        return document

    def expected(self, subject, message):
        self[subject] |= set(re.search('expected one of ([^"\n]*)', message)[1].split(", "))

    def file(self, subject, command, document):
        Path("wrong.yaml").write_text(json.dumps(document))
        self.expected(subject, self.tank(command, "wrong.yaml", status=2).stderr)


def find_options(found):
    tank = found.tank
    assert re.fullmatch(r"tank \d+\.\d+\.\d+\n", tank("--version").stdout)
    for command in re.findall(r"(?m)^  (\w+) ", tank("--help").stdout):
        text = tank(command, "--help").stdout
        found["tank"].add(command)
        for name, value, rest in re.findall(r"(?m)^  (--[\w-]+)( \S+)?  (.*)", text):
            forms = [name + "=" * bool(value)] + [f"{name}=..."] * ("may repeat" in rest)
            found[f"tank {command}"] |= set(forms)
    choosing = ("export", "--format", "a", "b"), ("run", "--shapes", "a"), ("run", "--check", "a")
    for command, option, *words in choosing:
        message = tank(command, option, WRONG, *words, status=2).stderr
        choices = re.search("takes (.*), not", message)[1]
        found[f"tank {command} {option}"] |= set(re.split(", | or ", choices))


def find_keys_of_files(found):
    job = {"targets": {"name": "t", "device": "cpu"}}
    found.file("job", "nightly", job | {WRONG: 1})
    found.file("job.mode", "nightly", job | {"mode": WRONG})
    found.file("job.webhook_format", "nightly", job | {"webhook_format": WRONG})
    found.file("job.fuzz", "nightly", job | {"fuzz": {WRONG: 1}})
    found.file("job.reports", "nightly", job | {"reports": {WRONG: 1}})
    found.file("job.targets[]", "nightly", {"targets": {WRONG: 1}})
    found.file("job.targets[].check", "nightly", {"targets": {"name": "t", "check": WRONG}})
    found.file("job.targets[].backend", "nightly", {"targets": {"name": "t", "backend": WRONG}})
    found.file("expectations[]", "expect", [{WRONG: 1}])
    found.file("expectations[].status", "expect", [{"model": "m", "status": WRONG}])

    found.file("spec.family", "gen", {"family": WRONG})
    table, layers = {"rows": 2, "dim": 2}, {"tables": [2], "bottom": [2, 2], "top": [1]}
    sizes = "vocab_size max_position_embeddings hidden_size num_hidden_layers num_attention_heads"
    bert = {"config": dict.fromkeys([*sizes.split(), "intermediate_size"], 2)}
    llama = {"config": bert["config"] | {"head_dim": 2}}
    found.file("spec.demands", "gen", {"family": "embedding", **table, "demands": {WRONG: 1}})
    for family, keys, parts in [
        ("embedding", table, "cases tolerance dtype ids_dtype"),
        ("embedding-bag", table, "cases dtype mode offsets qr"),
        ("embedding-collection", {"tables": {"name": "t", **table}}, "cases tables"),
        ("dlrm", layers, "cases interaction"),
        ("dlrm-torchrec", layers, "cases interaction"),
        ("dlrm-hstu", {"users": 2, "items": 2}, "cases dtype"),
        ("resnet", {"config": NET}, "cases config dtype"),
        ("bert", bert, "cases config head"),
        ("llama", llama, "cases config dtype quantization"),
        ("import", {"source": "model.mlir"}, "tolerance"),
    ]:
        spec = {"family": family, **keys}
        found.file(f"spec of {family}", "gen", spec | {WRONG: 1})
        for part in parts.split():
            is_mapping = part in ("cases", "config", "tables", "tolerance")
            wrong = {part: {WRONG: 1} if is_mapping else WRONG}
            found.file(f"spec of {family}.{part}", "gen", spec | wrong)


def find_keys_of_the_store(found):
    found.call("gen", "--list")
    Path("empty.yaml").write_text("{family: embedding, rows: 0, dim: 1}")
    made = found.call("gen", "embedding-bag-toy", "empty.yaml", status=2)["artifacts"][0]
    found.call("show", "embedding-bag-toy")
    found.call("show", "roots")
    stateful.add(found.tank, Path("tally"))
    found.call("show", "tally")
    found.call("diff", "roots", "embedding-bag-toy")
    found.call("export", "roots", "exported")
    found.call("push", "remote")
    found.call("ls")
    flip_bit(layer_of(found.tank.home, made["digest"], "model.mlir"))
    found.call("fsck", status=1)
    found.call("fetch", "remote")
    found.call("fetch", "absent", status=2)
    found.call("rm", "embedding-bag-toy")
    found.call("gc")


def find_keys_of_runs(found):
    found["tank run --flag"] |= set(found.call("devices")["flags"])
    found.call("run", "roots", "--profile", "--check=kernels", env=WRONG_SQRT, status=1)
    found.call("run", "roots", "--device", WRONG, status=3)
    found.call("triage", "roots", "--flag=math=builtin", env=WRONG_SQRT, status=1)

    found.call("bisect", "roots", "--step")

    floors = "--seed=1", "--start=32", "--count=1", "--flag=subgroups=on"
    found.call("fuzz", *floors, env=damaged_opcode(12, extended=8), status=1)

    with Relay(lambda request: Answer(204)) as chat:
        job = {"models": "roots", "webhook": chat.url}
        for run_id, env, status in ("good", {}, 0), ("bad", WRONG_SQRT, 1):
            target = {"name": "t", "device": "llvmpipe", "environment": env, "check": "kernels"}
            Path("job.yaml").write_text(json.dumps(job | {"targets": target}))
            found.call("nightly", "job.yaml", "--run-id", run_id, status=status)
    found.keys_of("webhook ", json.loads(chat.requests[0].body))
    found.call("nightly", "job.yaml", "--pin")
    found.call("report", "--csv", "results.csv")
    found.tank("report", "--check", status=1)
    found["tank report --csv"] |= set(Path("results.csv").read_text().split()[0].split(","))
    Path("known.yaml").write_text("- {model: roots, status: crash, reason: Once}\n")
    found.call("expect", "known.yaml")


def find_keys_of_rarer_findings(found):
    """A healthy run beyond a tolerance of 0, and a square that f16 cannot hold."""
    Path("square.mlir").write_text(SQUARE)
    np.save("y.npy", np.nextafter(np.float16([1.1]) ** 2, np.float16(2)))
    for x in 1.1, 300:
        np.save("x.npy", np.float16([x]))
        files = ["square.mlir", "--input=x.npy", "--golden=y.npy"]
        found.tank("import", *files, "--name=square", "--atol=0", "--rtol=0")
        found.call("triage", "square", status=1)


def find_routes(found):
    with serve(found.tank, "token") as server:
        for page in PAGES.split():
            if server.request("GET", f"/{page}").status == 200:
                found["GET"].add(f"/{page}")
        for route in ROUTES.split():
            path = f"/api/v1/{route.partition('?')[0]}"
            found.keys_of(f"GET {path} ", json.loads(server.text(f"/api/v1/{route}")))
            refusal = json.loads(server.request("GET", f"{path}?{WRONG}=1").body)["error"]
            if "expected" in refusal:
                found.expected(f"GET {path}?", refusal)
        found.keys_of("GET /health ", json.loads(server.text("/health")))
        for name, labels in re.findall(r"(?m)^(tank_\w+)(\S*)", server.text("/metrics")):
            found["GET /metrics"] |= {
                name,
                *(f"{name}{{{x}}}" for x in re.findall(r"(\w+)=", labels)),
            }

        for night, time in enumerate([1, 1, 1, 1, 2, 2, 2], -7):
            kernel = {"name": "k", "kind": "generic", "start_ms": 0, "duration_ms": time}
            answer = server.post(
                "records", record(night, [result(median_ms=time, profile=[kernel])])
            )
        found.keys_of("POST /api/v1/records ", answer)
        (slower,) = answer["changes"]
        found.keys_of("GET /api/v1/results/2 ", server.api(f"results/{slower['result_after']}"))
        answer = server.post("acknowledgements", {"changes": [slower["id"]], "note": "Fine"})
        found.keys_of("POST /api/v1/acknowledgements ", answer)


def find_functions(found):
    found["tank_zoo"] |= set(tank_zoo.__all__)
    for name in tank_zoo.__all__:
        item = getattr(tank_zoo, name)
        if inspect.isclass(item) and issubclass(item, Exception):
            found[f"tank_zoo.{name}"] |= {base.__name__ for base in item.__bases__}
            continue
        for index, parameter in enumerate(inspect.signature(item).parameters.values()):
            place = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{index}:"
            default = "" if parameter.default is parameter.empty else f"={parameter.default}"
            found[f"tank_zoo.{name}"].add(f"{place}{parameter.name}{default}")


def find_interface():
    """In the working folder. The faulty driver's root of 2 is 1, which gives an infinity."""
    found = Interface(Tank(Path("tank").absolute()))
    Path("model.mlir").write_text(POLE)
    x = np.arange(2, 10, dtype=np.float32)
    np.save("x.npy", x)
    np.save("y.npy", 1 / (np.sqrt(x) - 1))
    found.call("import", "model.mlir", "--name=roots", "--input=x.npy", "--golden=y.npy")
    for find in find_options, find_keys_of_the_store, find_keys_of_runs, find_keys_of_files:
        find(found)
    find_routes(found)
    find_keys_of_rarer_findings(found)
    find_functions(found)
    return {subject.strip(): words for subject, words in found.items()}


def beyond(first, second):
    """What the first has and the second lacks, as interface.yaml would have it."""
    extra = {subject: words - second.get(subject, set()) for subject, words in first.items()}
    lines = {subject: " ".join(sorted(words)) for subject, words in extra.items() if words}
    return yaml.safe_dump(lines, width=90) if lines else ""


def test_what_was_released_is_still_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = find_interface()
    released = {
        key: set(text.split()) for key, text in yaml.safe_load(RELEASED.read_text()).items()
    }
    if gone := beyond(released, found):
        pytest.fail(f"These were released, and must stay:\n{gone}")
    if new := beyond(found, released):
        pytest.fail(
            f"These are new. If they are to be kept for good, add them to {RELEASED}:\n{new}"
        )
