description: A two-layer BERT with seeded weights, which needs no download
labels: [default, bert]
tolerance: fixed
family: bert
config:
  vocab_size: 1000
  max_position_embeddings: 128
  hidden_size: 64
  num_hidden_layers: 2
  num_attention_heads: 4
  intermediate_size: 160
demands: {matmul: {min: 8}}
cases:
  - {name: one-token, length: 1}
  - {name: padded, batch: 5, length: 19}
  - {name: tokens-128, length: 128}
