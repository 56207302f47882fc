description: google-bert/bert-base-uncased
labels: [large, bert]
tolerance: fixed
family: bert
license: Apache-2.0
repository: google-bert/bert-base-uncased
revision: 86b5e0934494bd15c9632b12f734a8a67f723594
digests:
  model.safetensors: sha256:68d45e234eb4a928074dfd868cead0219ab85354cc53d20e772753c6bb9169d3
demands: {matmul: {min: 48}}
cases:
  - {name: hello, text: "Hello, World!"}
  - name: padded
    text:
      - The driver passed on Monday and failed on Tuesday.
      - Nobody had touched the compiler, or so everybody said, until the nightly run named the shader.
      - Gospić is a town in Croatia.
      - Why?
  - {name: tokens-128, length: 128}
