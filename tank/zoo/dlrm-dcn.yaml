description: MLPerf's DLRM-DCNv2, with its tables capped at 10,000 rows
labels: [default, dlrm]
tolerance: fixed
family: dlrm-torchrec
tables: [40000000, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, 40000000, 3067956, 405282, 10, 2209,
         11938, 155, 4, 976, 14, 40000000, 40000000, 40000000, 590152, 12973, 108, 36]
max_rows: 10000
bag_sizes: [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
bottom: [13, 512, 256, 128]
top: [1024, 1024, 512, 256, 1]
interaction: dcn
cross_layers: 3
cross_rank: 512
demands: {matmul: {min: 13}, gather: {min: 1}}
cases:
  - {name: batch-1, batch: 1}
  - {name: batch-2048, batch: 2048, distribution: zipf}
