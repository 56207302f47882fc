# Known failures. `tank expect known.yaml` brings this file up to date from the newest run.
- model: dlrm-kaggle
  driver: llvmpipe Mesa 22.3
  status: unsupported
  reason: This lavapipe has a heap of 2 GiB.
