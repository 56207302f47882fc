description: MLPerf's DLRMv3, a jagged HSTU ranker, with small tables and short histories
labels: [default, dlrm]
family: dlrm-hstu
items: 10000
users: 1000
max_history: 128
demands: {matmul: {min: 30}, gather: {min: 1}}
cases:
  - {name: jagged, history: [61, 0, 17], candidates: [5, 12, 2]}
