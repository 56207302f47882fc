!t = tensor<16xf32>
func.func @main(%x: !t) -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %half = arith.constant dense<0.5> : !t
  %three = arith.constant dense<3.0> : !t
  %abs = math.absf %x : !t
  %positive = arith.addf %abs, %half : !t
  %unit = math.sin %x : !t
  %small = arith.mulf %unit, %half : !t
  %0 = math.atan2 %x, %positive : !t
  %1 = math.tan %unit : !t
  %2 = math.asin %small : !t
  %3 = math.acos %small : !t
  %4 = math.atan %x : !t
  %5 = math.sinh %x : !t
  %6 = math.cosh %x : !t
  %7 = math.asinh %x : !t
  %8 = math.atanh %small : !t
  %9 = math.log2 %positive : !t
  %10 = math.log10 %positive : !t
  %11 = math.log1p %abs : !t
  %12 = math.exp2 %x : !t
  %13 = math.expm1 %x : !t
  %14 = math.cbrt %x : !t
  %15 = math.powf %x, %three : !t
  %16 = math.copysign %half, %x : !t
  %17 = math.roundeven %x : !t
  %18 = math.fma %x, %x, %three : !t
  %19 = arith.remf %x, %half : !t
  %20 = math.erfc %x : !t
  %21 = math.clampf %x to [%half, %three] : !t
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21
      : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t
}
