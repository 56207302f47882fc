!x = tensor<4x6xf32>
!tile = tensor<2x3xf32>
func.func @main(%x: !x) -> (!x, !x) {
  %empty = tensor.empty() : !x
  %zero = arith.constant dense<0.0> : tensor<f32>
  %six = arith.constant 6 : index
  %0:2 = scf.forall (%i, %j) = (0, 0) to (4, %six) step (2, 3) shared_outs(%squares = %empty, %corners = %x) -> (!x, !x) {
    %tile = tensor.extract_slice %x[%i, %j] [2, 3] [1, 1] : !x to !tile
    %square = arith.mulf %tile, %tile : !tile
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %zero into %corners[%i, %j] [1, 1] [1, 1] : tensor<f32> into !x
      tensor.parallel_insert_slice %square into %squares[%i, %j] [2, 3] [1, 1] : !tile into !x
    }
  }
  return %0#0, %0#1 : !x, !x
}
