// All lanes load the same two quads, and each then chooses its own element.
// --mesa 26
func.func @f(%a: tensor<64xf32>) -> tensor<64xf32> {
  %r = math.absf %a : tensor<64xf32> loc("op")
  return %r : tensor<64xf32>
}
