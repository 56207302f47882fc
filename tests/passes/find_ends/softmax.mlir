// Past the position, the scores are minus infinity and their powers zero. Both reductions end there.
func.func @f(%a: tensor<256xf32>, %b: tensor<i32>) -> tensor<256xf32> {
  %position = tensor.extract %b[] : tensor<i32>
  %last = arith.index_cast %position : i32 to index
  %masked = tensor.generate {
  ^bb0(%key: index):
    %is_seen = arith.cmpi sle, %key, %last : index
    %score = tensor.extract %a[%key] : tensor<256xf32>
    %hidden = arith.constant 0xFF800000 : f32
    %chosen = arith.select %is_seen, %score, %hidden : f32
    tensor.yield %chosen : f32
  } : tensor<256xf32> loc("masked")
  %r = linalg.softmax dimension(0) ins(%masked : tensor<256xf32>)
      outs(%masked : tensor<256xf32>) -> tensor<256xf32> loc("weights")
  return %r : tensor<256xf32>
}
