description: Embedding of any integer, negative ones too, by its remainder
labels: [default, embedding]
tolerance: fixed
family: embedding
rows: 1009
dim: 24
scale: 1
hashed: true
demands: {gather: 1}
