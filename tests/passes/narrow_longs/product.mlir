// An i64 is loaded and stored as two words, and the product is checked to fit in one.
// --flag int64=off
func.func @f(%a: tensor<1xi64>) -> tensor<1xi64> {
  %r = arith.muli %a, %a : tensor<1xi64> loc("op")
  return %r : tensor<1xi64>
}
