// A long sum becomes partial sums, and their sum.
func.func @f(%a: tensor<10000xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32> loc("zero")
  %r = linalg.reduce {arith.addf} ins(%a : tensor<10000xf32>) outs(%zero : tensor<f32>)
      dimensions = [0] loc("sum")
  return %r : tensor<f32>
}
