// Only ten places look for their element, so each merge keeps 16.
#own = affine_map<(i, k) -> (i)>
#other = affine_map<(i, k) -> (k)>
func.func @f(%a: tensor<1000xi32>) -> tensor<10xi32> {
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
  %none = arith.constant dense<0> : tensor<10xi32> loc("none")
  %least = linalg.generic {indexing_maps = [#other, #other, #own],
      iterator_types = ["parallel", "reduction"]}
      ins(%a, %ranks : tensor<1000xi32>, tensor<1000xi32>) outs(%none : tensor<10xi32>) {
  ^bb0(%value: i32, %rank: i32, %found: i32):
    %i = linalg.index 0 : index
    %place = arith.index_cast %i : index to i32
    %is_it = arith.cmpi eq, %rank, %place : i32
    %next = arith.select %is_it, %value, %found : i32
    linalg.yield %next : i32
  } -> tensor<10xi32> loc("least")
  return %least : tensor<10xi32>
}
