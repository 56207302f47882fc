description: all-MiniLM-L12-v2 in integers alone, with int8 matmuls
labels: [default, bert]
family: bert
license: Apache-2.0
repository: sentence-transformers/all-MiniLM-L12-v2
revision: a50ef00143b4d5391434df20ae11632588ac25be
digests:
  model.safetensors: sha256:d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542
quantization: int8
demands: {matmul: {min: 72}}
cases:
  - {name: hello, text: "Hello, World!"}
  - name: padded
    text:
      - Nobody had touched the compiler, or so everybody said, until the nightly run named the shader.
      - Gospić is a town in Croatia.
