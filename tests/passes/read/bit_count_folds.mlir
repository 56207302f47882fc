// A sort finds its number of passes like this. With the shape known, that is a constant.
func.func @f(%a: tensor<5xi64>) -> tensor<1xi64> {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %a, %c0 : tensor<5xi64>
  %word = arith.index_cast %size : index to i64
  %zeros = math.ctlz %word : i64
  %r = tensor.from_elements %zeros : tensor<1xi64> loc("zeros")
  return %r : tensor<1xi64>
}
