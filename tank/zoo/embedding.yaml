description: Embedding with a padding_idx, whose row is returned like any other
labels: [default, embedding]
tolerance: fixed
family: embedding
rows: 1000
dim: 48
scale: 1
padding_idx: 0
demands: {gather: 1, dispatches: 1}
