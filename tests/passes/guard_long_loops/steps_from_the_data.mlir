// The data decide on the loop's steps, so the kernel checks that it reached the end.
// --mesa 22
func.func @f(%a: f32, %b: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %k = %c0 to %b step %c1 iter_args(%x = %a) -> f32 {
    %next = arith.mulf %x, %a : f32
    scf.yield %next : f32
  }
  return %r : f32
}
