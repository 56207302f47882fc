// The scores and their softmax join the second matmul, and leave no stage.
func.func @f(%a: tensor<16x8xf32>, %b: tensor<8x32xf32>, %c: tensor<32x4xf32>) -> tensor<16x4xf32> {
  %no_scores = arith.constant dense<0.0> : tensor<16x32xf32> loc("no_scores")
  %scores = linalg.matmul ins(%a, %b : tensor<16x8xf32>, tensor<8x32xf32>)
      outs(%no_scores : tensor<16x32xf32>) -> tensor<16x32xf32> loc("scores")
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<16x32xf32>)
      outs(%scores : tensor<16x32xf32>) -> tensor<16x32xf32> loc("weights")
  %zeros = arith.constant dense<0.0> : tensor<16x4xf32> loc("zeros")
  %r = linalg.matmul ins(%weights, %c : tensor<16x32xf32>, tensor<32x4xf32>)
      outs(%zeros : tensor<16x4xf32>) -> tensor<16x4xf32> loc("context")
  return %r : tensor<16x4xf32>
}
