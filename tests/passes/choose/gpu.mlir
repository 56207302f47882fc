// One row is too thin for shared tiles.
func.func @f(%a: tensor<1x64xf32>, %b: tensor<64x64xf32>, %c: tensor<64x64xf32>)
    -> (tensor<1x64xf32>, tensor<64x64xf32>) {
  %row = arith.constant dense<0.0> : tensor<1x64xf32> loc("row")
  %square = arith.constant dense<0.0> : tensor<64x64xf32> loc("square")
  %thin = linalg.matmul ins(%a, %b : tensor<1x64xf32>, tensor<64x64xf32>)
      outs(%row : tensor<1x64xf32>) -> tensor<1x64xf32> loc("thin")
  %full = linalg.matmul ins(%b, %c : tensor<64x64xf32>, tensor<64x64xf32>)
      outs(%square : tensor<64x64xf32>) -> tensor<64x64xf32> loc("full")
  return %thin, %full : tensor<1x64xf32>, tensor<64x64xf32>
}
