description: A 4-bit table with a scale and bias for each row
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 1000
dim: 64
scale: 1
dtype: int4
demands: {gather: 1, dispatches: 1}
