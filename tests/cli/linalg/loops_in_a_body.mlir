// The number of Collatz steps from each element.
#same = affine_map<(i) -> (i)>
func.func @main(%x: tensor<8xi32>) -> tensor<8xi32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %empty = tensor.empty() : tensor<8xi32>
  %0 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]} ins(%x : tensor<8xi32>) outs(%empty : tensor<8xi32>) {
  ^bb0(%start: i32, %out: i32):
    %end:2 = scf.while (%n = %start, %steps = %c0) : (i32, i32) -> (i32, i32) {
      %more = arith.cmpi sgt, %n, %c1 : i32
      scf.condition(%more) %n, %steps : i32, i32
    } do {
    ^bb0(%n: i32, %steps: i32):
      %is_odd = arith.trunci %n : i32 to i1
      %next = scf.if %is_odd -> i32 {
        %triple = arith.muli %n, %c3 : i32
        %up = arith.addi %triple, %c1 : i32
        scf.yield %up : i32
      } else {
        %down = arith.shrui %n, %c1 : i32
        scf.yield %down : i32
      }
      %counted = arith.addi %steps, %c1 : i32
      scf.yield %next, %counted : i32, i32
    }
    linalg.yield %end#1 : i32
  } -> tensor<8xi32>
  return %0 : tensor<8xi32>
}
