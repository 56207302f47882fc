// The weights lie along the sum, and a word has two of them. So each lane takes two steps.
// --mesa 26
func.func @f(%a: tensor<32x128xf16>, %b: tensor<128xf16>) -> tensor<32xf32> {
  %zeros = arith.constant dense<0.0> : tensor<32xf32> loc("zeros")
  %r = linalg.matvec ins(%a, %b : tensor<32x128xf16>, tensor<128xf16>)
      outs(%zeros : tensor<32xf32>) -> tensor<32xf32> loc("product")
  return %r : tensor<32xf32>
}
