func.func @forward(
    %ids: tensor<?xi64> loc("ids"),
    %offsets: tensor<?xi64> loc("offsets"),
    %weight: tensor<10x3xf32> loc("weight")
) -> (tensor<?x3xf32>) {
  %c1 = arith.constant 1 : index loc("c1")
  %c0 = arith.constant 0 : index loc("c0")
  %batch = tensor.dim %offsets, %c0 : tensor<?xi64> loc("batch")
  %id_count = tensor.dim %ids, %c0 : tensor<?xi64> loc("id_count")
  %c0.0_f32 = arith.constant 0.0 : f32 loc("c0.0_f32")
  %empty = tensor.empty(%batch) : tensor<?x3xf32> loc("empty")

  %bag = linalg.generic {
      indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>],
      iterator_types = ["parallel", "parallel"]}
      outs(%empty : tensor<?x3xf32>) {
  ^bb0(%out: f32):
    %0 = linalg.index 0 : index
    %1 = linalg.index 1 : index
    %2 = tensor.extract %offsets[%0] : tensor<?xi64>
    %3 = arith.index_cast %2 : i64 to index
    %4 = arith.addi %0, %c1 : index
    %5 = arith.cmpi slt, %4, %batch : index
    %6 = arith.select %5, %4, %0 : index
    %7 = tensor.extract %offsets[%6] : tensor<?xi64>
    %8 = arith.index_cast %7 : i64 to index
    %9 = arith.select %5, %8, %id_count : index
    %12 = scf.for %10 = %3 to %9 step %c1 iter_args(%11 = %c0.0_f32) -> (f32) {
      %13 = tensor.extract %ids[%10] : tensor<?xi64>
      %14 = arith.index_cast %13 : i64 to index
      %15 = tensor.extract %weight[%14, %1] : tensor<10x3xf32>
      %16 = arith.addf %11, %15 : f32
      scf.yield %16 : f32
    }
    linalg.yield %12 : f32
  } -> tensor<?x3xf32> loc("bag")
  return %bag : tensor<?x3xf32>
}
