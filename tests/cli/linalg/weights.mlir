!t = tensor<4xf32>
func.func @main(%x: !t) -> (!t, tensor<2xi64>) {
  %listed = arith.constant dense<[1.0, -2.0, 3.0, 0.5]> : !t
  %hex = arith.constant dense<"0x0000803F000000400000404000008040"> : !t
  %splat = arith.constant dense<0.25> : !t
  %mask = arith.constant dense<[true, false, false, true]> : tensor<4xi1>
  %halves = arith.constant dense_resource<halves> : tensor<4xf16>
  %ids = arith.constant dense_resource<ids> : tensor<2xi64>
  %wide = arith.extf %halves : tensor<4xf16> to !t
  %0 = arith.mulf %x, %listed : !t
  %1 = arith.addf %0, %hex : !t
  %2 = arith.select %mask, %1, %splat : tensor<4xi1>, !t
  %3 = arith.addf %2, %wide : !t
  return %3, %ids : !t, tensor<2xi64>
}
{-# dialect_resources: {builtin: {halves: "0x02000000003C004000420044", ids: "0x080000000000000001000000FFFFFFFFFFFFFFFF"}} #-}
