description: Means that leave padding_idx out of the sum and the divisor
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 1000
dim: 32
scale: 1
mode: mean
padding_idx: -1
demands: {gather: 1, dispatches: 1}
