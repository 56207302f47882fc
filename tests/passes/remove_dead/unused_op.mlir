// No output needs "unused".
func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {
  %unused = math.exp %a : tensor<4xf32> loc("unused")
  %r = math.absf %a : tensor<4xf32> loc("abs")
  return %r : tensor<4xf32>
}
