func.func @main(%a: tensor<5x7xf16>, %b: tensor<7x3xf16>, %c: tensor<5xbf16>) -> (tensor<5x3xf32>, tensor<5x7xf16>, tensor<5xbf16>, tensor<5xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<5x3xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<5x7xf16>, tensor<7x3xf16>) outs(%zeros : tensor<5x3xf32>) -> tensor<5x3xf32>
  %1 = math.tanh %a : tensor<5x7xf16>
  %2 = arith.mulf %c, %c : tensor<5xbf16>
  // Held to f32's tolerance, this shows that the product was rounded.
  %3 = arith.extf %2 : tensor<5xbf16> to tensor<5xf32>
  return %0, %1, %2, %3 : tensor<5x3xf32>, tensor<5x7xf16>, tensor<5xbf16>, tensor<5xf32>
}
