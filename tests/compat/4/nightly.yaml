remote: remote
models: [embedding-bag-toy, magnitude, tables.yaml, tally]
expectations: known.yaml
repeat: 2
labels: {branch: main}
reports: {records: records}
targets:
  - {name: lavapipe, device: llvmpipe, check: kernels}
  - {name: compiler, device: llvmpipe, compile_only: true, models: magnitude}
  - name: broken
    backend: command
    device: npu
    run_command: sh -c 'echo the device is lost; exit 1' {outputs}
    models: [magnitude, tables, tally]
