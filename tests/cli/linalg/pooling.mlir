!out = tensor<1x3x4x4xf32>
func.func @main(%x: tensor<1x3x9x9xf32>) -> (!out, !out) {
  %window = tensor.empty() : tensor<3x3xf32>
  %lowest = arith.constant dense<0xFF800000> : !out
  %zeros = arith.constant dense<0.0> : !out
  %0 = linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>} ins(%x, %window : tensor<1x3x9x9xf32>, tensor<3x3xf32>) outs(%lowest : !out) -> !out
  %1 = linalg.pooling_nchw_sum {strides = dense<2> : tensor<2xi64>} ins(%x, %window : tensor<1x3x9x9xf32>, tensor<3x3xf32>) outs(%zeros : !out) -> !out
  return %0, %1 : !out, !out
}
