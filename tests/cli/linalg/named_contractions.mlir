func.func @main(%a: tensor<2x5x7xf32>, %b: tensor<2x7x3xf32>, %m: tensor<5x7xf32>, %v: tensor<7xf32>)
    -> (tensor<2x5x3xf32>, tensor<5x5xf32>, tensor<5xf32>, tensor<f32>, tensor<5x3xf32>, tensor<2x3xf32>) {
  %z0 = arith.constant dense<0.0> : tensor<2x5x3xf32>
  %z1 = arith.constant dense<1.0> : tensor<5x5xf32>
  %z2 = arith.constant dense<0.0> : tensor<5xf32>
  %z3 = arith.constant dense<0.0> : tensor<f32>
  %z4 = arith.constant dense<0.0> : tensor<5x3xf32>
  %z5 = arith.constant dense<0.0> : tensor<2x3xf32>
  %0 = linalg.batch_matmul ins(%a, %b : tensor<2x5x7xf32>, tensor<2x7x3xf32>) outs(%z0 : tensor<2x5x3xf32>) -> tensor<2x5x3xf32>
  %1 = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%m, %m : tensor<5x7xf32>, tensor<5x7xf32>) outs(%z1 : tensor<5x5xf32>) -> tensor<5x5xf32>
  %2 = linalg.matvec ins(%m, %v : tensor<5x7xf32>, tensor<7xf32>) outs(%z2 : tensor<5xf32>) -> tensor<5xf32>
  %3 = linalg.dot ins(%v, %v : tensor<7xf32>, tensor<7xf32>) outs(%z3 : tensor<f32>) -> tensor<f32>
  %4 = linalg.batch_reduce_matmul ins(%a, %b : tensor<2x5x7xf32>, tensor<2x7x3xf32>) outs(%z4 : tensor<5x3xf32>) -> tensor<5x3xf32>
  %5 = linalg.contract
      indexing_maps = [affine_map<(b, n, k) -> (k)>, affine_map<(b, n, k) -> (b, k, n)>, affine_map<(b, n, k) -> (b, n)>]
      ins(%v, %b : tensor<7xf32>, tensor<2x7x3xf32>) outs(%z5 : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0, %1, %2, %3, %4, %5 : tensor<2x5x3xf32>, tensor<5x5xf32>, tensor<5xf32>, tensor<f32>, tensor<5x3xf32>, tensor<2x3xf32>
}
