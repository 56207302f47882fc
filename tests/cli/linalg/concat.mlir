func.func @main(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>, %none: tensor<0x3xf32>) -> (tensor<?x3xf32>, tensor<?x6xf32>) {
  %0 = tensor.concat dim(0) %a, %none, %b, %a : (tensor<?x3xf32>, tensor<0x3xf32>, tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
  %minus = arith.negf %0 : tensor<?x3xf32>
  %1 = tensor.concat dim(1) %0, %minus : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x6xf32>
  return %0, %1 : tensor<?x3xf32>, tensor<?x6xf32>
}
