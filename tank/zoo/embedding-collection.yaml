description: torchrec's EmbeddingBagCollection on jagged input, with shared tables
labels: [default, embedding]
tolerance: fixed
family: embedding-collection
tables:
  - {name: users, rows: 5000, dim: 16, features: [user, friends]}
  - {name: products, rows: 20000, dim: 32, mode: mean, features: [item, viewed, bought]}
  - {name: countries, rows: 200, dim: 4}
demands: {gather: {min: 1, max: 6}}
