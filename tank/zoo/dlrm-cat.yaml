description: A DLRM that joins its vectors without dot products
labels: [default, dlrm]
tolerance: fixed
family: dlrm
tables: [1460, 583, 10000, 305, 24, 3, 200, 201]
bottom: [13, 64, 16]
top: [64, 32, 1]
interaction: cat
demands: {matmul: {min: 4}, gather: {min: 1}}
