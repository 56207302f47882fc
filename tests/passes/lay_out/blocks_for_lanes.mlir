// The lanes of the second matmul run down the rows of "exp", so those are put side by side.
// --mesa 26
func.func @f(%a: tensor<32x64xf32>, %b: tensor<64x64xf32>) -> tensor<32x64xf32> {
  %zeros = arith.constant dense<0.0> : tensor<32x64xf32> loc("zeros")
  %p = linalg.matmul ins(%a, %b : tensor<32x64xf32>, tensor<64x64xf32>)
      outs(%zeros : tensor<32x64xf32>) -> tensor<32x64xf32> loc("first")
  %q = math.exp %p : tensor<32x64xf32> loc("exp")
  %r = linalg.matmul ins(%q, %b : tensor<32x64xf32>, tensor<64x64xf32>)
      outs(%zeros : tensor<32x64xf32>) -> tensor<32x64xf32> loc("second")
  return %r : tensor<32x64xf32>
}
