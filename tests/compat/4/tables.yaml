family: embedding-collection
labels: [small]
tables: [{name: users, rows: 5, dim: 2}, {name: items, rows: 3, dim: 2, mode: mean}]
cases: [{name: pair, batch: 2}]
