description: Bags of one length, as two-dimensional ids without offsets
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 1000
dim: 32
scale: 1
offsets: none
demands: {gather: 1, dispatches: 1}
