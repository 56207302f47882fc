description: HuggingFaceTB/SmolLM2-135M-Instruct, with weights of 4 bits
labels: [language, llama]
family: llama
quantization: q4
license: Apache-2.0
repository: HuggingFaceTB/SmolLM2-135M-Instruct
revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
digests:
  model.safetensors: sha256:5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c
demands: {dispatches: {max: 492}, matmul: {min: 211}}
cases:
  - {name: capital, text: The capital of France is, steps: 3}
  - name: paragraph
    steps: 2
    text: >-
      A compiler turns a model into small programs for the graphics card, and the driver turns those
      into machine code. Either of them can make a mistake that changes only a few numbers, so the
      tests compare every result with one that was worked out slowly and exactly on the processor.
      When a test fails, the first thing to do is
