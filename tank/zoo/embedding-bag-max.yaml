description: Maxima, with one bag of 100,000 ids
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 100000
dim: 6
scale: 1
demands: {gather: {min: 1}}
mode: max
cases:
  - {name: single, batch: 1}
  - {name: ragged, batch: 37, ids_per_bag: [0, 5]}
  - {name: skewed, batch: 128, ids_per_bag: [1, 12], distribution: zipf}
  - {name: long, batch: 1, ids_per_bag: 100000}
