// The update of a goes to b, so it leaves the memory of a before b is copied there.
// --carry a0
// --carry b1
func.func @f(%a: tensor<8xf32>, %b: tensor<8xf32>, %c: tensor<2xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %updated = tensor.insert_slice %c into %a[3] [2] [1] : tensor<2xf32> into tensor<8xf32> loc("updated")
  return %b, %updated : tensor<8xf32>, tensor<8xf32>
}
