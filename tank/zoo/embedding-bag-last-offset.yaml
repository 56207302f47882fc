description: Offsets that end with the end of the last bag
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 1000
dim: 32
scale: 1
offsets: include_last
demands: {gather: 1, dispatches: 1}
