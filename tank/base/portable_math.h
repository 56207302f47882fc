// Elementary functions whose bits are the same on every processor and C library, since they use
// only operations that IEEE 754 rounds exactly. libm picks its code by processor. Their error is
// near 1e-15, relative; for sin and cos it is absolute, and holds for every finite argument.
#pragma once

double portable_exp(double x);
double portable_expm1(double x);
double portable_log(double x);
double portable_log1p(double x);
double portable_pow(double x, double y);
double portable_sin(double x);
double portable_cos(double x);
double portable_atan2(double y, double x);
double portable_tanh(double x);
double portable_erf(double x);
double portable_erfc(double x);
