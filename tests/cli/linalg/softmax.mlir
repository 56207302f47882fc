!t = tensor<?x5x7xf32>
func.func @main(%x: !t) -> (!t, !t) {
  %0 = linalg.softmax dimension(2) ins(%x : !t) outs(%x : !t) -> !t
  %1 = linalg.softmax dimension(0) ins(%x : !t) outs(%x : !t) -> !t
  return %0, %1 : !t, !t
}
