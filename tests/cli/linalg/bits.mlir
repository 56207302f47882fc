!n = tensor<5xi64>
!is = tensor<5xi1>
!small = tensor<5xi8>
func.func @main(%x: tensor<5xf32>, %n: !n) -> (tensor<5xi32>, !is, !is, !is, !is, !n, !n, !small, !small, tensor<5xi32>) {
  %0 = tensor.bitcast %x : tensor<5xf32> to tensor<5xi32>
  %normal = math.isnormal %x : tensor<5xf32>
  %finite = math.isfinite %x : tensor<5xf32>
  %infinite = math.isinf %x : tensor<5xf32>
  %nan = math.isnan %x : tensor<5xf32>
  %2 = math.ctlz %n : !n
  %3 = math.cttz %n : !n
  %small = arith.trunci %n : !n to !small
  %4 = math.ctlz %small : !small
  %5 = math.cttz %small : !small
  %rank = tensor.rank %x : tensor<5xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%0 : tensor<5xi32>) {
  ^bb0(%unused: i32):
    %i = linalg.index 0 : index
    %next = arith.addi %i, %rank : index
    %word = arith.index_castui %next : index to i32
    linalg.yield %word : i32
  } -> tensor<5xi32>
  return %0, %normal, %finite, %infinite, %nan, %2, %3, %4, %5, %1
      : tensor<5xi32>, !is, !is, !is, !is, !n, !n, !small, !small, tensor<5xi32>
}
