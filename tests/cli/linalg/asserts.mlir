#same = affine_map<(i) -> (i)>
func.func @main(%x: tensor<?xf32>, %limit: tensor<f32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %is_long = arith.cmpi uge, %size, %c2 : index
  cf.assert %is_long, "x is too short"
  %top = tensor.extract %limit[] : tensor<f32>
  %has_room = arith.cmpf ogt, %top, %zero : f32
  cf.assert %has_room, "the limit is not positive"
  %empty = tensor.empty(%size) : tensor<?xf32>
  %0 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]} ins(%x : tensor<?xf32>) outs(%empty : tensor<?xf32>) {
  ^bb0(%in: f32, %out: f32):
    %is_within = arith.cmpf ole, %in, %top : f32
    cf.assert %is_within, "an element is past the limit"
    %room = arith.subf %top, %in : f32
    linalg.yield %room : f32
  } -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
