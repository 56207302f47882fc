// The gamma function's family, the error function's and Bessel's, computed from series. The series
// are as long as f32 needs, and operands must be f32.
#pragma once

#include "gen/nn/tensors.h"

// log |gamma(x)|.
const Node *graph_log_gamma(Graph *graph, const Node *x);

// The digamma function's derivative of that order.
const Node *graph_polygamma(Graph *graph, const Node *x, int64_t order);

// Hurwitz's zeta function: the sum of (q + k)^-s over k from 0.
const Node *graph_zeta(Graph *graph, const Node *s, const Node *q);

// exp(x^2) erfc(x).
const Node *graph_scaled_erfc(Graph *graph, const Node *x);
const Node *graph_inverse_erf(Graph *graph, const Node *x);

// Of the standard normal distribution.
const Node *graph_log_normal_cdf(Graph *graph, const Node *x);
const Node *graph_inverse_normal_cdf(Graph *graph, const Node *x);

// exp(-|x|) times the modified Bessel function of the first kind, of order 0 or 1.
const Node *graph_scaled_bessel(Graph *graph, const Node *x, int order);
