// The driver's own conversion takes the place of the library's.
// --mesa 26
func.func @f(%a: tensor<1xf16>) -> tensor<1xf32> {
  %r = arith.extf %a : tensor<1xf16> to tensor<1xf32> loc("wide")
  return %r : tensor<1xf32>
}
