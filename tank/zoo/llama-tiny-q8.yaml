description: A two-layer Llama with seeded weights of 8 bits
labels: [default, llama]
family: llama
quantization: q8
config:
  vocab_size: 1024
  hidden_size: 128
  intermediate_size: 352
  num_hidden_layers: 2
  num_attention_heads: 4
  num_key_value_heads: 2
capacity: 96
demands: {dispatches: {max: 44}, matmul: {min: 15}}
cases:
  - {name: one-token, length: 1, steps: 2}
  - {name: prompt-19, length: 19, steps: 3}
  - {name: full-cache, length: 95, steps: 2}
