// Both reductions, and the ops around them, are one kernel.
func.func @f(%a: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %r = linalg.softmax dimension(1) ins(%a : tensor<4x64xf32>) outs(%a : tensor<4x64xf32>)
      -> tensor<4x64xf32> loc("softmax")
  return %r : tensor<4x64xf32>
}
