// Each element sums all before it. Instead blocks are scanned, and then their totals.
#own = affine_map<(i, k) -> (i)>
#other = affine_map<(i, k) -> (k)>
func.func @f(%a: tensor<1000xf32>) -> tensor<1000xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1000xf32> loc("zeros")
  %r = linalg.generic {indexing_maps = [#other, #own], iterator_types = ["parallel", "reduction"]}
      ins(%a : tensor<1000xf32>) outs(%zeros : tensor<1000xf32>) {
  ^bb0(%term: f32, %total: f32):
    %i = linalg.index 0 : index
    %k = linalg.index 1 : index
    %counts = arith.cmpi ule, %k, %i : index
    %sum = arith.addf %total, %term : f32
    %next = arith.select %counts, %sum, %total : f32
    linalg.yield %next : f32
  } -> tensor<1000xf32> loc("cumsum")
  return %r : tensor<1000xf32>
}
