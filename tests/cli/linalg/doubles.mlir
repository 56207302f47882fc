!t = tensor<4x4xf64>
func.func @main(%a: !t, %x: tensor<4x4xf32>) -> (!t, !t, !t, tensor<4x4xf32>) {
  %zeros = arith.constant dense<0.0> : !t
  %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%zeros : !t) -> !t
  %abs = math.absf %a : !t
  %1 = math.rsqrt %abs : !t
  %2 = math.exp %a : !t
  // In f32, x would be lost beside this.
  %large = arith.constant dense<1.0e8> : !t
  %wide = arith.extf %x : tensor<4x4xf32> to !t
  %sum = arith.addf %wide, %large : !t
  %back = arith.subf %sum, %large : !t
  %3 = arith.truncf %back : !t to tensor<4x4xf32>
  return %0, %1, %2, %3 : !t, !t, !t, tensor<4x4xf32>
}
