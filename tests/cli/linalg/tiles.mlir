!turned = tensor<3x2x3x4x2xf32>
!open = tensor<?x?x?x?x?xf32>
func.func @main(%x: tensor<6x8xf32>, %y: tensor<5x3x7xf32>)
    -> (tensor<3x2x2x4xf32>, !turned, !open, tensor<6x8xf32>, tensor<5x3x7xf32>, tensor<?x?x?xf32>) {
  %filler = arith.constant -1.5 : f32
  %e0 = tensor.empty() : tensor<3x2x2x4xf32>
  %0 = linalg.pack %x inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %e0 : tensor<6x8xf32> -> tensor<3x2x2x4xf32>
  %e1 = tensor.empty() : !turned
  %1 = linalg.pack %y padding_value(%filler : f32) outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0]
      inner_tiles = [4, 2] into %e1 : tensor<5x3x7xf32> -> !turned
  %3 = linalg.unpack %0 inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %x : tensor<3x2x2x4xf32> -> tensor<6x8xf32>
  %e4 = tensor.empty() : tensor<5x3x7xf32>
  %4 = linalg.unpack %1 outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0] inner_tiles = [4, 2]
      into %e4 : !turned -> tensor<5x3x7xf32>

  // The same with every size open.
  %two = arith.constant 2 : index
  %four = arith.constant 4 : index
  %any = tensor.cast %y : tensor<5x3x7xf32> to tensor<?x?x?xf32>
  %e2 = tensor.cast %e1 : !turned to !open
  %2 = linalg.pack %any padding_value(%filler : f32) outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0]
      inner_tiles = [%four, %two] into %e2 : tensor<?x?x?xf32> -> !open
  %e5 = tensor.cast %e4 : tensor<5x3x7xf32> to tensor<?x?x?xf32>
  %5 = linalg.unpack %2 outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0] inner_tiles = [%four, %two]
      into %e5 : !open -> tensor<?x?x?xf32>
  return %0, %1, %2, %3, %4, %5
      : tensor<3x2x2x4xf32>, !turned, !open, tensor<6x8xf32>, tensor<5x3x7xf32>, tensor<?x?x?xf32>
}
