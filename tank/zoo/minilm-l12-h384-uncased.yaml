description: microsoft/MiniLM-L12-H384-uncased
labels: [unpinned, bert]
tolerance: fixed
family: bert
license: MIT
repository: microsoft/MiniLM-L12-H384-uncased
demands: {dispatches: {max: 140}, matmul: {min: 48}}
cases:
  - {name: hello, text: "Hello, World!"}
  - name: padded
    text:
      - The driver passed on Monday and failed on Tuesday.
      - Nobody had touched the compiler, or so everybody said, until the nightly run named the shader.
      - Gospić is a town in Croatia.
      - Why?
  - {name: tokens-128, length: 128}
