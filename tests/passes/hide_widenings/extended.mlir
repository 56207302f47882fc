// The widened value is added to a parameter, so that the driver does not see its range.
// --mesa 22
func.func @f(%a: tensor<1xi32>) -> tensor<1xi64> {
  %r = arith.extsi %a : tensor<1xi32> to tensor<1xi64> loc("op")
  return %r : tensor<1xi64>
}
