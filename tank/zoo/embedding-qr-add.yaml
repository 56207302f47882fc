description: Quotient and remainder tables, added, for more ids than f32 can count
labels: [default, embedding]
tolerance: fixed
family: embedding-bag
rows: 1000000000
dim: 2
scale: 1
qr: add
collisions: 1021
demands: {gather: {min: 1, max: 2}}
