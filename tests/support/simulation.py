"""Sixty simulated nights of a small team, with one of each thing that the dashboard can show."""

import base64
import hashlib
import random
from datetime import UTC, datetime

from support.dashboard import DAY, TONIGHT, record, result

NIGHTS = 60
MODELS = {
    "dlrm-dcn": {"batch-1": 1.9, "batch-2048": 21},
    "dlrm-dot": {"batch-1": 0.6, "batch-2048": 6.5},
    "embedding-bag-mean": {"zipf": 0.21},
    "embedding-bag-sum": {"zipf": 0.19},
    "minilm-l12": {"hello": 2.4, "padded": 5.2, "tokens-128": 9.8},
    "minilm-l6": {"hello": 1.3},
}
TARGETS = {
    "vulkan-a": ("vulkan", "GPU A", 1),
    "vulkan-b": ("vulkan", "GPU B", 1.6),
    "iree-a": ("iree-vulkan", "GPU A", 2.2),
    "iree-cpu": ("iree-cpu", "CPU", 4),
}
KERNELS = [f"encoder.layer.{i}.{op}" for i in range(12) for op in ("qkv", "softmax", "ffn", "norm")]
CULPRIT = "encoder.layer.3.softmax"
REPRODUCER = b"PK\x05\x06" + bytes(18)


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def run_id(night):
    return f"{datetime.fromtimestamp(TONIGHT + night * DAY, UTC):%Y-%m-%d}"


def bound(output, error):
    calibrated = {"calibrated": True, "atol": 2e-5, "rtol": 0, "rms": 4e-6, "sensitivity": 0.0001}
    errors = {"max_abs_error": error, "rms_error": error / 8, "used": error / 2e-5}
    return {"output": output, **calibrated, "open_elements": 0, **errors}


def mismatch(rng):
    ratios = [900 if name == CULPRIT else rng.uniform(0.002, 0.08) for name in KERNELS]
    return {
        "status": "mismatch",
        "outcome": "failure",
        "max_abs_error": 0.31,
        "bounds": [bound("last_hidden_state", 0.31)],
        "kernel_check": {"dispatches": 48, "coverage": 0.97, "used": 900, "culprit": CULPRIT},
        "message": "last_hidden_state[1][7][42] is 0.412, but the golden is 0.102",
        "log": "compiled 48 kernels\nran 48 dispatches\n",
        "reproducer": base64.b64encode(REPRODUCER).decode(),
        "triage": {
            "verdict": "kernel",
            "summary": f"{CULPRIT} is wrong on the inputs that the device had.",
            "culprit": {
                "name": CULPRIT,
                "dispatch": KERNELS.index(CULPRIT),
                "ops": [{"name": CULPRIT, "op": "linalg.softmax", "type": "f32[4,12,19,19]"}],
                "worst": {"index": "[1][0][7][18]", "got": "0.25", "expected": "0"},
            },
            "kernels": [{"name": n, "max_ratio": r} for n, r in zip(KERNELS, ratios, strict=True)],
        },
    }


def simulate_result(rng, night, model, case, target):
    backend, device, speed = TARGETS[target]
    time_ms = MODELS[model][case] * speed * rng.gauss(1, 0.012)
    extra_ms = 0.18 * time_ms if (model, target) == ("dlrm-dot", "vulkan-a") and night >= -2 else 0
    if (model, target) == ("minilm-l12", "iree-a") and night >= -25:
        time_ms *= 0.7
    artifact = f"sha256:{digest(model)}"
    row = result(model, case, target, backend=backend, device=device, artifact=artifact) | {
        "driver": "26.2.0" if device == "GPU B" and night == 0 else "26.1.4",
        "build": "tank 0.1.0" if backend == "vulkan" else "IREE 3.14",
        "host": "worker",
        "median_ms": time_ms + extra_ms,
        "max_abs_error": 2e-7 * len(model + case),
        "bounds": [bound("output", 2e-7 * len(model + case))],
        "command": f"tank run {model}@{artifact} --case {case} --backend {backend}",
        "profile": [
            {"name": "interaction", "duration_ms": 0.2 * time_ms + extra_ms},
            {"name": "top.0", "duration_ms": 0.8 * time_ms},
        ],
    }
    if (model, target) == ("minilm-l12", "vulkan-b") and case != "hello" and night == 0:
        return row | mismatch(rng)
    if (model, target) == ("dlrm-dcn", "iree-cpu") and case == "batch-2048" and -6 <= night < 0:
        return row | {"status": "timeout", "outcome": "failure", "median_ms": None, "bounds": []}
    if (model, target) == ("embedding-bag-mean", "iree-a"):
        known = {"outcome": "known-failure", "bounds": [], "reason": "no lowering for the mean"}
        return row | known | {"status": "compile-error", "median_ms": None, "max_abs_error": None}
    return row


def simulate():
    """The records, the oldest first."""
    rng = random.Random(7)
    cases = [(model, case) for model in MODELS for case in MODELS[model]]
    for night in range(1 - NIGHTS, 1):
        results = [simulate_result(rng, night, *case, t) for case in cases for t in TARGETS]
        labels = {"commit": digest(night)[:7]}
        yield record(night, results, run_id=run_id(night), labels=labels, host="worker")
