// The original is an output too, so nothing changes.
func.func @f(%a: tensor<100x64xf32>, %b: tensor<64xf32>, %c: index)
    -> (tensor<100x64xf32>, tensor<100x64xf32>) {
  %large = math.exp %a : tensor<100x64xf32> loc("exp")
  %r = tensor.insert_slice %b into %large[%c, 0] [1, 64] [1, 1]
      : tensor<64xf32> into tensor<100x64xf32> loc("insert")
  return %r, %large : tensor<100x64xf32>, tensor<100x64xf32>
}
