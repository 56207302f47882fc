// The dispatches of a loop are a submission of their own.
func.func @f(%a: tensor<8xf32>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = arith.constant 1000 : index
  %r = scf.for %i = %c0 to %count step %c1 iter_args(%sum = %a) -> tensor<8xf32> {
    %next = arith.addf %sum, %a : tensor<8xf32> loc("add")
    scf.yield %next : tensor<8xf32>
  } loc("loop")
  return %r : tensor<8xf32>
}
