// However small the cache is, its update is written in place. The counter is copied back.
// --carry a0
// --carry b1
func.func @f(%a: tensor<8x4xf16>, %b: tensor<i32>, %c: tensor<2x4xf16>) -> (tensor<8x4xf16>, tensor<i32>) {
  %position = tensor.extract %b[] : tensor<i32>
  %at = arith.index_cast %position : i32 to index
  %cache = tensor.insert_slice %c into %a[%at, 0] [2, 4] [1, 1] : tensor<2x4xf16> into tensor<8x4xf16> loc("cache")
  %two = arith.constant dense<2> : tensor<i32>
  %next = arith.addi %b, %two : tensor<i32> loc("next")
  return %cache, %next : tensor<8x4xf16>, tensor<i32>
}
