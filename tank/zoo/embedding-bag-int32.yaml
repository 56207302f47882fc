description: int32 ids and offsets
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 1000
dim: 17
scale: 1
ids_dtype: i32
demands: {gather: 1, dispatches: 1}
