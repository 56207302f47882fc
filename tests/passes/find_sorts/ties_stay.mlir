// Equal elements get one rank here, which a sort would not give them. So nothing changes.
#own = affine_map<(i, k) -> (i)>
#other = affine_map<(i, k) -> (k)>
func.func @f(%a: tensor<1000xi32>) -> tensor<1000xi32> {
  %zeros = arith.constant dense<0> : tensor<1000xi32> loc("zeros")
  %ranks = linalg.generic {indexing_maps = [#own, #other, #own],
      iterator_types = ["parallel", "reduction"]}
      ins(%a, %a : tensor<1000xi32>, tensor<1000xi32>) outs(%zeros : tensor<1000xi32>) {
  ^bb0(%own: i32, %other: i32, %count: i32):
    %is_before = arith.cmpi slt, %other, %own : i32
    %one = arith.extui %is_before : i1 to i32
    %next = arith.addi %count, %one : i32
    linalg.yield %next : i32
  } -> tensor<1000xi32> loc("rank")
  return %ranks : tensor<1000xi32>
}
