// The product is one of two f16. exp is computed in f32, and the device rounds its result.
// --flag half=on
func.func @f(%a: tensor<63xf16>) -> tensor<63xf16> {
  %square = arith.mulf %a, %a : tensor<63xf16> loc("square")
  %r = math.exp %square : tensor<63xf16> loc("exp")
  return %r : tensor<63xf16>
}
