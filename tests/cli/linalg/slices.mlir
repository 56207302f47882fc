!t = tensor<6x8xf32>
func.func @main(%x: !t, %where: tensor<i32>) -> (tensor<2x3xf32>, tensor<8xf32>, !t, !t, !t, !t) {
  %word = tensor.extract %where[] : tensor<i32>
  %row = arith.index_cast %word : i32 to index
  %0 = tensor.extract_slice %x[1, 2] [2, 3] [3, 2] : !t to tensor<2x3xf32>
  %1 = tensor.extract_slice %x[%row, 0] [1, 8] [1, 1] : !t to tensor<8xf32>
  %2 = tensor.insert_slice %0 into %x[0, 1] [2, 3] [2, 3] : tensor<2x3xf32> into !t
  %first = tensor.extract_slice %x[0, 0] [1, 8] [1, 1] : !t to tensor<8xf32>
  %3 = tensor.insert_slice %first into %x[%row, 0] [1, 8] [1, 1] : tensor<8xf32> into !t
  %nine = arith.constant 9.0 : f32
  %4 = tensor.insert %nine into %x[%row, %row] : !t
  return %0, %1, %2, %3, %4, %x : tensor<2x3xf32>, tensor<8xf32>, !t, !t, !t, !t
}
