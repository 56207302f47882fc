description: all-MiniLM-L12-v2 in f16
labels: [default, bert]
family: bert
license: Apache-2.0
repository: sentence-transformers/all-MiniLM-L12-v2
revision: a50ef00143b4d5391434df20ae11632588ac25be
digests:
  model.safetensors: sha256:d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542
dtype: f16
demands: {dispatches: {max: 140}, matmul: {min: 48}}
cases:
  - {name: hello, text: "Hello, World!"}
  - name: padded
    text:
      - The driver passed on Monday and failed on Tuesday. Nobody had touched the compiler, or so
        everybody said, until the nightly run named the shader and the line.
      - Gospić is a town in Croatia.
