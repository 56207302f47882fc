description: dlrm-dot in integers alone, with int8 tables and matmuls
labels: [default, dlrm]
family: dlrm
tables: [1460, 583, 10131227, 2202608, 305, 24, 12517, 633, 3, 93145, 5683, 8351593, 3194, 27, 14992,
         5461306, 10, 5652, 2173, 4, 7046547, 18, 15, 286181, 105, 142572]
max_rows: 100000
bottom: [13, 512, 256, 64, 16]
top: [512, 256, 1]
quantization: int8
demands: {matmul: {min: 7}, gather: {min: 1}}
cases:
  - {name: batch-1, batch: 1, ids_per_bag: [1, 3]}
  - {name: batch-200, batch: 200, ids_per_bag: [0, 3], distribution: zipf}
