func.func @main(%x: tensor<4xf32>) -> (tensor<2xf32>, tensor<3xf32>, tensor<2x2xf32>, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %first = tensor.extract %x[%c0] : tensor<4xf32>
  %last = tensor.extract %x[%c3] : tensor<4xf32>
  %sum = arith.addf %first, %last : f32
  %0 = tensor.from_elements %sum, %first : tensor<2xf32>
  %1 = tensor.splat %last : tensor<3xf32>
  %shape = arith.constant dense<2> : tensor<2xi64>
  %2 = tensor.reshape %x(%shape) : (tensor<4xf32>, tensor<2xi64>) -> tensor<2x2xf32>
  %3 = tensor.generate {
  ^bb0(%i: index):
    %from = affine.apply affine_map<(i) -> ((3 * i + 1) mod 4)>(%i)
    %element = tensor.extract %x[%from] : tensor<4xf32>
    tensor.yield %element : f32
  } : tensor<4xf32>
  return %0, %1, %2, %3 : tensor<2xf32>, tensor<3xf32>, tensor<2x2xf32>, tensor<4xf32>
}
