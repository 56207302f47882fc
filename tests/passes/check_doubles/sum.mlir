// A kernel with an f64 ends with a test of the device's precision.
func.func @f(%a: tensor<1xf64>) -> tensor<1xf64> {
  %r = arith.addf %a, %a : tensor<1xf64> loc("op")
  return %r : tensor<1xf64>
}
