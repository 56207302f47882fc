!t = tensor<4x4xf32>
func.func @main(%x: !t, %steps: tensor<i32>) -> (!t, !t, !t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %zeros = arith.constant dense<0.0> : !t
  // Each row becomes the sum of those up to it.
  %start = arith.constant dense<0.0> : tensor<4xf32>
  %0:2 = scf.for %i = %c0 to %c4 step %c1 iter_args(%all = %zeros, %sum = %start) -> (!t, tensor<4xf32>) {
    %row = tensor.extract_slice %x[%i, 0] [1, 4] [1, 1] : !t to tensor<4xf32>
    %more = arith.addf %sum, %row : tensor<4xf32>
    %next = tensor.insert_slice %more into %all[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into !t
    scf.yield %next, %more : !t, tensor<4xf32>
  }
  // A count from the data, and two values that change places.
  %word = tensor.extract %steps[] : tensor<i32>
  %count = arith.index_cast %word : i32 to index
  %1:2 = scf.for %i = %c0 to %count step %c1 iter_args(%a = %x, %b = %zeros) -> (!t, !t) {
    %product = linalg.matmul ins(%a, %x : !t, !t) outs(%b : !t) -> !t
    %next = math.tanh %product : !t
    scf.yield %next, %a : !t, !t
  }
  %many = arith.cmpi ugt, %count, %c1 : index
  %2 = scf.if %many -> !t {
    %minus = arith.negf %x : !t
    scf.yield %minus : !t
  } else {
    scf.yield %x : !t
  }
  return %0#0, %1#0, %1#1, %2 : !t, !t, !t, !t
}
