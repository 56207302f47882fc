// A transpose and a reshape are only index arithmetic in the op that reads them.
func.func @f(%a: tensor<2x3xf32>) -> tensor<6xf32> {
  %empty = tensor.empty() : tensor<3x2xf32>
  %t = linalg.transpose ins(%a : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>)
      permutation = [1, 0] loc("transpose")
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<3x2xf32> into tensor<6xf32> loc("flatten")
  %r = math.exp %flat : tensor<6xf32> loc("exp")
  return %r : tensor<6xf32>
}
