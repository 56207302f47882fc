// The zero comes from a parameter, which the driver cannot fold.
// --mesa 22
func.func @f(%a: tensor<1xf32>) -> tensor<1xf32> {
  %zero = arith.constant dense<0.0> : tensor<1xf32> loc("zero")
  %r = arith.mulf %a, %zero : tensor<1xf32> loc("op")
  return %r : tensor<1xf32>
}
