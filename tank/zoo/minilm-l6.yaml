description: sentence-transformers/all-MiniLM-L6-v2, with mean pooling and normalising
labels: [default, bert]
tolerance: fixed
family: bert
license: Apache-2.0
repository: sentence-transformers/all-MiniLM-L6-v2
revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
digests:
  model.safetensors: sha256:53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db
head: mean
demands: {matmul: {min: 24}}
cases:
  - {name: hello, text: "Hello, World!"}
  - name: padded
    text:
      - The driver passed on Monday and failed on Tuesday.
      - Nobody had touched the compiler, or so everybody said, until the nightly run named the shader.
      - Gospić is a town in Croatia.
      - Why?
    tolerance:
      output: last_hidden_state
      atol: 2.4e-4
      why: PyTorch's own f32 is 6e-5 from its f64 here, and this is four times that
  - {name: tokens-128, length: 128}
