// Counting the elements that come before each becomes a merge sort.
#own = affine_map<(i, k) -> (i)>
#other = affine_map<(i, k) -> (k)>
func.func @f(%a: tensor<1000xi32>) -> tensor<1000xi32> {
  %zeros = arith.constant dense<0> : tensor<1000xi32> loc("zeros")
  %ranks = linalg.generic {indexing_maps = [#own, #other, #own],
      iterator_types = ["parallel", "reduction"]}
      ins(%a, %a : tensor<1000xi32>, tensor<1000xi32>) outs(%zeros : tensor<1000xi32>) {
  ^bb0(%own: i32, %other: i32, %count: i32):
    %i = linalg.index 0 : index
    %k = linalg.index 1 : index
    %is_less = arith.cmpi slt, %other, %own : i32
    %is_equal = arith.cmpi eq, %other, %own : i32
    %is_earlier = arith.cmpi ult, %k, %i : index
    %is_before = arith.select %is_equal, %is_earlier, %is_less : i1
    %one = arith.extui %is_before : i1 to i32
    %next = arith.addi %count, %one : i32
    linalg.yield %next : i32
  } -> tensor<1000xi32> loc("rank")
  return %ranks : tensor<1000xi32>
}
