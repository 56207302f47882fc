description: Quotient and remainder tables, pooled and then joined
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 10001
dim: 16
scale: 1
qr: concat
demands: {gather: {min: 1, max: 2}}
