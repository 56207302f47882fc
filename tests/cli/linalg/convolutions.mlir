func.func @main(%x: tensor<2x4x9x9xf32>, %w: tensor<6x4x3x3xf32>, %grouped: tensor<2x3x2x3x3xf32>, %each: tensor<4x3x3xf32>)
    -> (tensor<2x6x4x4xf32>, tensor<2x6x5x5xf32>, tensor<2x2x3x7x7xf32>, tensor<2x4x7x7xf32>, tensor<2x6x73xf32>) {
  %z0 = arith.constant dense<0.0> : tensor<2x6x4x4xf32>
  %z1 = arith.constant dense<0.0> : tensor<2x6x5x5xf32>
  %z2 = arith.constant dense<0.0> : tensor<2x2x3x7x7xf32>
  %z3 = arith.constant dense<0.0> : tensor<2x4x7x7xf32>
  %z4 = arith.constant dense<0.0> : tensor<2x6x73xf32>
  %0 = linalg.conv_2d_nchw_fchw {strides = dense<2> : tensor<2xi64>}
      ins(%x, %w : tensor<2x4x9x9xf32>, tensor<6x4x3x3xf32>) outs(%z0 : tensor<2x6x4x4xf32>) -> tensor<2x6x4x4xf32>
  %1 = linalg.conv_2d_nchw_fchw {dilations = dense<2> : tensor<2xi64>}
      ins(%x, %w : tensor<2x4x9x9xf32>, tensor<6x4x3x3xf32>) outs(%z1 : tensor<2x6x5x5xf32>) -> tensor<2x6x5x5xf32>
  %groups = tensor.expand_shape %x [[0], [1, 2], [3], [4]] output_shape [2, 2, 2, 9, 9] : tensor<2x4x9x9xf32> into tensor<2x2x2x9x9xf32>
  %2 = linalg.conv_2d_ngchw_gfchw
      ins(%groups, %grouped : tensor<2x2x2x9x9xf32>, tensor<2x3x2x3x3xf32>) outs(%z2 : tensor<2x2x3x7x7xf32>) -> tensor<2x2x3x7x7xf32>
  %3 = linalg.depthwise_conv_2d_nchw_chw
      ins(%x, %each : tensor<2x4x9x9xf32>, tensor<4x3x3xf32>) outs(%z3 : tensor<2x4x7x7xf32>) -> tensor<2x4x7x7xf32>
  %line = tensor.collapse_shape %x [[0], [1], [2, 3]] : tensor<2x4x9x9xf32> into tensor<2x4x81xf32>
  %taps = tensor.collapse_shape %w [[0], [1], [2, 3]] : tensor<6x4x3x3xf32> into tensor<6x4x9xf32>
  %4 = linalg.conv_1d_ncw_fcw ins(%line, %taps : tensor<2x4x81xf32>, tensor<6x4x9xf32>) outs(%z4 : tensor<2x6x73xf32>) -> tensor<2x6x73xf32>
  return %0, %1, %2, %3, %4 : tensor<2x6x4x4xf32>, tensor<2x6x5x5xf32>, tensor<2x2x3x7x7xf32>, tensor<2x4x7x7xf32>, tensor<2x6x73xf32>
}
