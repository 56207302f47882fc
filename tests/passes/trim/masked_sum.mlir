// The sum reads the scores only up to its end, so they are stored only that far.
// --flag tiling=cpu
func.func @f(%a: tensor<256x8xf32>, %b: tensor<8xf32>, %c: tensor<i32>) -> tensor<f32> {
  %zeros = arith.constant dense<0.0> : tensor<256xf32> loc("zeros")
  %scores = linalg.matvec ins(%a, %b : tensor<256x8xf32>, tensor<8xf32>)
      outs(%zeros : tensor<256xf32>) -> tensor<256xf32> loc("scores")
  %count = tensor.extract %c[] : tensor<i32>
  %end = arith.index_cast %count : i32 to index
  %zero = arith.constant dense<0.0> : tensor<f32> loc("zero")
  %r = linalg.generic {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
      iterator_types = ["reduction"]} ins(%scores : tensor<256xf32>) outs(%zero : tensor<f32>) {
  ^bb0(%score: f32, %total: f32):
    %key = linalg.index 0 : index
    %is_seen = arith.cmpi slt, %key, %end : index
    %none = arith.constant 0.0 : f32
    %chosen = arith.select %is_seen, %score, %none : f32
    %term = arith.mulf %chosen, %chosen : f32
    %next = arith.addf %total, %term : f32
    linalg.yield %next : f32
  } -> tensor<f32> loc("sum")
  return %r : tensor<f32>
}
