// Two kernels with one shader, on one level, are one dispatch.
// --flag addressing=pointers
func.func @f(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %p = math.exp %a : tensor<8xf32> loc("first")
  %q = math.exp %b : tensor<8xf32> loc("second")
  return %p, %q : tensor<8xf32>, tensor<8xf32>
}
