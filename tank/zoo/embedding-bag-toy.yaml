description: EmbeddingBag(10, 3, sum), the classic first example
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 10
dim: 3
mode: sum
demands: {gather: 1, dispatches: 1}
cases:
  - {name: classic, inputs: {ids: [1, 2, 4, 5], offsets: [0, 1]}}
  - {name: empty-bags, inputs: {ids: [9, 0, 9], offsets: [0, 0, 2, 2, 3]}}
  - {name: ragged, batch: 37, ids_per_bag: [0, 5]}
