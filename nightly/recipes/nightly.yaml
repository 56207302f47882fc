# A team's job: one machine produces with it, and the GPU workers consume with it.
remote: s3://models/tank
models: ["label:default"]
expectations: known.yaml
server: https://tank.example.com # With TANK_SERVER_TOKEN set.

targets:
  - name: rtx-4090
    device: RTX 4090
  - name: rtx-4090-iree
    backend: iree-vulkan
    device: RTX 4090
    flags: [--iree-vulkan-target=ada]
  - name: lavapipe
    device: llvmpipe
    timeout: 1800
