description: DLRM's own toy, with three tables of 4, 3 and 2 rows
labels: [default, dlrm]
tolerance: fixed
family: dlrm
tables: [4, 3, 2]
bottom: [4, 3, 2]
top: [4, 2, 1]
