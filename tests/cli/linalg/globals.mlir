module {
  // torch-mlir used to leave this in every module.
  ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
  ml_program.global private @scale(dense<[1.0, 2.0, 3.0]> : tensor<3xf32>) : tensor<3xf32>
  ml_program.global private mutable @bias(dense_resource<bias> : tensor<3xf32>) : tensor<3xf32>
  func.func private @scaled(%x: tensor<3xf32>) -> tensor<3xf32> {
    %scale = ml_program.global_load_const @scale : tensor<3xf32>
    %0 = arith.mulf %x, %scale : tensor<3xf32>
    return %0 : tensor<3xf32>
  }
  func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
    %bias = ml_program.global_load @bias : tensor<3xf32>
    %0 = call @scaled(%x) : (tensor<3xf32>) -> tensor<3xf32>
    %1 = arith.addf %0, %bias : tensor<3xf32>
    return %1 : tensor<3xf32>
  }
}
{-# dialect_resources: {builtin: {bias: "0x040000000000003F000080BF00008040"}} #-}
