// Nothing else needs "exp", so the row is written into its memory, and no copy is left.
func.func @f(%a: tensor<100x64xf32>, %b: tensor<64xf32>, %c: index)
    -> (tensor<100x64xf32>) {
  %large = math.exp %a : tensor<100x64xf32> loc("exp")
  %r = tensor.insert_slice %b into %large[%c, 0] [1, 64] [1, 1]
      : tensor<64xf32> into tensor<100x64xf32> loc("insert")
  return %r : tensor<100x64xf32>
}
