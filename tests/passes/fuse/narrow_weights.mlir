// The weights are unpacked in both matmuls that read them, and get no memory as floats.
// --weights bc
func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x8xi8>, %c: tensor<8x8xf16>) -> tensor<4x8xf32> {
  %values = arith.sitofp %b : tensor<8x8xi8> to tensor<8x8xf32> loc("values")
  %scales = arith.extf %c : tensor<8x8xf16> to tensor<8x8xf32> loc("scales")
  %weights = arith.mulf %values, %scales : tensor<8x8xf32> loc("weights")
  %zeros = arith.constant dense<0.0> : tensor<4x8xf32> loc("zeros")
  %first = linalg.matmul ins(%a, %weights : tensor<4x8xf32>, tensor<8x8xf32>)
      outs(%zeros : tensor<4x8xf32>) -> tensor<4x8xf32> loc("first")
  %second = linalg.matmul ins(%first, %weights : tensor<4x8xf32>, tensor<8x8xf32>)
      outs(%zeros : tensor<4x8xf32>) -> tensor<4x8xf32> loc("second")
  return %second : tensor<4x8xf32>
}
