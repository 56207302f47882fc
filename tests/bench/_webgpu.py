"""_webgpu.py MODEL FOLDER OPTION=VALUE: times ONNX Runtime's WebGPU provider on FOLDER's inputs.

Prints the median in ms, and leaves the first output in FOLDER. It is a process of its own, since
the environment chooses the Vulkan driver.
"""

import statistics
import sys
import time

import numpy as np
import onnxruntime
import onnxruntime_ep_webgpu as webgpu

WARM_UPS, REPEATS = 2, 3

model, folder, setting = sys.argv[1:]
onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
devices = [x for x in onnxruntime.get_ep_devices() if x.ep_name == webgpu.get_ep_name()]
options = onnxruntime.SessionOptions()
options.add_provider_for_devices(devices[:1], dict([setting.split("=")]))
session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
assert session.get_providers()[0] == webgpu.get_ep_name(), session.get_providers()

inputs = {x.name: np.load(f"{folder}/input_{k}.npy") for k, x in enumerate(session.get_inputs())}
times = []
for _ in range(WARM_UPS + REPEATS):
    start = time.perf_counter()
    outputs = session.run(None, inputs)
    times.append(1e3 * (time.perf_counter() - start))
np.save(f"{folder}/output.npy", outputs[0])
print(statistics.median(times[WARM_UPS:]))
