// The greatest element and its position come from one loop, so one kernel stores both.
#each = affine_map<(i, k) -> (i, k)>
#row = affine_map<(i, k) -> (i)>
func.func @f(%a: tensor<4x64xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %zeros = arith.constant dense<0> : tensor<4xi32> loc("zeros")
  %r:2 = linalg.generic {indexing_maps = [#each, #row, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%a : tensor<4x64xi32>) outs(%zeros, %zeros : tensor<4xi32>, tensor<4xi32>) {
  ^bb0(%x: i32, %best: i32, %at: i32):
    %k = linalg.index 1 : index
    %here = arith.index_cast %k : index to i32
    %wins = arith.cmpi sgt, %x, %best : i32
    %next_best = arith.select %wins, %x, %best : i32
    %next_at = arith.select %wins, %here, %at : i32
    linalg.yield %next_best, %next_at : i32, i32
  } -> (tensor<4xi32>, tensor<4xi32>) loc("max")
  return %r#0, %r#1 : tensor<4xi32>, tensor<4xi32>
}
