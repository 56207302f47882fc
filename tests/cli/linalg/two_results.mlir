!f = tensor<6xf32>
!n = tensor<?xi64>
!small = tensor<6xi8>
func.func @main(%x: !f, %a: !n, %b: !n, %c: !small, %d: !small) -> (!f, !f, !n, tensor<?xi1>, !n, !n, !n, !small) {
  %sin, %cos = math.sincos %x : !f
  %sum, %carry = arith.addui_extended %a, %b : !n, tensor<?xi1>
  %signed:2 = arith.mulsi_extended %a, %b : !n
  %unsigned:2 = arith.mului_extended %a, %b : !n
  %narrow = linalg.map ins(%c, %d : !small, !small) outs(%c : !small) (%p: i8, %q: i8, %old: i8) {
    %low, %high = arith.mulsi_extended %p, %q : i8
    linalg.yield %high : i8
  }
  return %sin, %cos, %sum, %carry, %signed#0, %signed#1, %unsigned#1, %narrow : !f, !f, !n, tensor<?xi1>, !n, !n, !n, !small
}
