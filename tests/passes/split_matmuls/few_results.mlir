// One tile would leave a GPU idle, so four runs of the sum get a tile each.
func.func @f(%a: tensor<16x1024xf32>, %b: tensor<1024x16xf32>) -> tensor<16x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32> loc("zeros")
  %r = linalg.matmul ins(%a, %b : tensor<16x1024xf32>, tensor<1024x16xf32>)
      outs(%zeros : tensor<16x16xf32>) -> tensor<16x16xf32> loc("product")
  return %r : tensor<16x16xf32>
}
