description: torchrec's DLRM_Projection
labels: [default, dlrm]
tolerance: fixed
family: dlrm-torchrec
tables: [1460, 583, 10000, 305, 24, 3, 200, 201]
bottom: [13, 64, 16]
top: [64, 32, 1]
interaction: projection
branch1: [96, 64]
branch2: [96, 48]
demands: {matmul: {min: 6}, gather: {min: 1}}
