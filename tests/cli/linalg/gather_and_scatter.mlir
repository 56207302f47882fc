!x = tensor<4x5x3xf32>
!ids = tensor<?x2x2xi32>
!picked = tensor<?x2x5xf32>
!rows = tensor<2x1x5x3xf32>
func.func @main(%x: !x, %ids: !ids) -> (!picked, !rows, !x, !x) {
  %which = arith.constant dense<[[2], [0]]> : tensor<2x1xindex>
  %0 = tensor.gather %x[%ids] gather_dims([0, 2]) : (!x, !ids) -> !picked
  %1 = tensor.gather %x[%which] gather_dims([0]) : (!x, tensor<2x1xindex>) -> !rows
  %n0 = arith.negf %0 : !picked
  %n1 = arith.negf %1 : !rows
  %2 = tensor.scatter %n0 into %x[%ids] scatter_dims([0, 2]) unique : (!picked, !x, !ids) -> !x
  %3 = tensor.scatter %n1 into %x[%which] scatter_dims([0]) unique : (!rows, !x, tensor<2x1xindex>) -> !x
  return %0, %1, %2, %3 : !picked, !rows, !x, !x
}
