!bytes = tensor<3x7xi8>
func.func @main(%a: !bytes, %b: tensor<7x2xi8>, %s: tensor<5xi16>)
    -> (tensor<3x2xi32>, tensor<3x2xi32>, !bytes, !bytes, !bytes, tensor<3x7xi1>, tensor<5xi16>, tensor<5xi16>) {
  %zeros = arith.constant dense<0> : tensor<3x2xi32>
  %left = arith.constant 3 : i32
  %right = arith.constant -2 : i32
  %five = arith.constant dense<5> : !bytes
  %seven = arith.constant dense<7> : tensor<5xi16>
  %0 = linalg.matmul ins(%a, %b : !bytes, tensor<7x2xi8>) outs(%zeros : tensor<3x2xi32>) -> tensor<3x2xi32>
  %1 = linalg.quantized_matmul ins(%a, %b, %left, %right : !bytes, tensor<7x2xi8>, i32, i32) outs(%zeros : tensor<3x2xi32>) -> tensor<3x2xi32>
  %2 = arith.muli %a, %a : !bytes
  %3 = arith.divui %a, %five : !bytes
  %nibbles = arith.trunci %a : !bytes to tensor<3x7xi4>
  %4 = arith.extsi %nibbles : tensor<3x7xi4> to !bytes
  %5 = arith.cmpi slt, %2, %five : !bytes
  %6 = arith.remsi %s, %seven : tensor<5xi16>
  %7 = arith.floordivsi %s, %seven : tensor<5xi16>
  return %0, %1, %2, %3, %4, %5, %6, %7 : tensor<3x2xi32>, tensor<3x2xi32>, !bytes, !bytes, !bytes, tensor<3x7xi1>, tensor<5xi16>, tensor<5xi16>
}
