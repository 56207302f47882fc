!t = tensor<3x5xf32>
func.func @main(%x: !t, %v: tensor<5xf32>) -> (!t, !t, !t, tensor<5x3xf32>, tensor<3xf32>) {
  %e = tensor.empty() : !t
  %wide = linalg.broadcast ins(%v : tensor<5xf32>) outs(%e : !t) dimensions = [0]
  %sum = linalg.add ins(%x, %wide : !t, !t) outs(%e : !t) -> !t
  %exp = linalg.exp ins(%sum : !t) outs(%e : !t) -> !t
  %0 = linalg.max ins(%exp, %x : !t, !t) outs(%e : !t) -> !t
  %1 = linalg.map { arith.subf } ins(%x, %wide : !t, !t) outs(%e : !t)
  %tanh = linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins(%x : !t) outs(%e : !t) -> !t
  %2 = arith.mulf %tanh, %x : !t
  %turned = tensor.empty() : tensor<5x3xf32>
  %3 = linalg.transpose ins(%x : !t) outs(%turned : tensor<5x3xf32>) permutation = [1, 0]
  %one = arith.constant 1.0 : f32
  %rows = tensor.empty() : tensor<3xf32>
  %ones = linalg.fill ins(%one : f32) outs(%rows : tensor<3xf32>) -> tensor<3xf32>
  %4 = linalg.reduce { arith.mulf } ins(%x : !t) outs(%ones : tensor<3xf32>) dimensions = [1]
  return %0, %1, %2, %3, %4 : !t, !t, !t, tensor<5x3xf32>, tensor<3xf32>
}
