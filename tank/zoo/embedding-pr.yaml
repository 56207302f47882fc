description: A narrow table, pooled and then projected
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 10000
dim: 32
scale: 1
pooled_dim: 6
demands: {gather: 1, matmul: 1}
