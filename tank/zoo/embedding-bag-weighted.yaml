description: Sums with a weight for each id
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 1000
dim: 32
scale: 1
weighted: true
demands: {gather: 1, dispatches: 1}
