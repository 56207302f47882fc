// Each position looks through all updates. Instead the updates are sorted, and applied in place.
#own = affine_map<(i, k) -> (i)>
#other = affine_map<(i, k) -> (k)>
func.func @f(%a: tensor<10000xf32>, %b: tensor<16xi32>, %c: tensor<16xf32>) -> tensor<10000xf32> {
  %r = linalg.generic {indexing_maps = [#other, #other, #own],
      iterator_types = ["parallel", "reduction"]}
      ins(%b, %c : tensor<16xi32>, tensor<16xf32>) outs(%a : tensor<10000xf32>) {
  ^bb0(%target: i32, %update: f32, %total: f32):
    %i = linalg.index 0 : index
    %position = arith.index_cast %i : index to i32
    %hits = arith.cmpi eq, %target, %position : i32
    %sum = arith.addf %total, %update : f32
    %next = arith.select %hits, %sum, %total : f32
    linalg.yield %next : f32
  } -> tensor<10000xf32> loc("scatter")
  return %r : tensor<10000xf32>
}
