// The f32 exponential goes to the driver. expm1 has no built-in function, and neither has f64.
// --flag math=builtin
func.func @f(%a: tensor<1xf32>) -> tensor<1xf64> {
  %power = math.exp %a : tensor<1xf32> loc("power")
  %growth = math.expm1 %power : tensor<1xf32> loc("growth")
  %wide = arith.extf %growth : tensor<1xf32> to tensor<1xf64> loc("wide")
  %r = math.log %wide : tensor<1xf64> loc("op")
  return %r : tensor<1xf64>
}
