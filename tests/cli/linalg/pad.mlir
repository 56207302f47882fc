func.func @main(%x: tensor<?x4xf32>) -> (tensor<?x7xf32>, tensor<?x5xf32>) {
  %c0 = arith.constant 0 : index
  %fill = arith.constant -1.5 : f32
  %0 = tensor.pad %x low[1, 0] high[2, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %fill : f32
  } : tensor<?x4xf32> to tensor<?x7xf32>
  // As many rows again, filled with their own number.
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %1 = tensor.pad %x low[0, 1] high[%rows, 0] {
  ^bb0(%i: index, %j: index):
    %whole = arith.index_cast %i : index to i32
    %number = arith.sitofp %whole : i32 to f32
    tensor.yield %number : f32
  } : tensor<?x4xf32> to tensor<?x5xf32>
  return %0, %1 : tensor<?x7xf32>, tensor<?x5xf32>
}
