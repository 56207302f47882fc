description: An f16 table, summed in f32
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 1000
dim: 64
scale: 1
dtype: f16
demands: {gather: 1, dispatches: 1}
