description: Quotient and remainder tables, pooled and then multiplied
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 10000
dim: 16
scale: 1
qr: mult
demands: {gather: {min: 1, max: 2}}
