// The table of ONNX's ops (table.c), and the translations that its rows name, by the file of each.
#pragma once

#include "gen/onnx/call.h"

// Of the default domain.
enum { FIRST_OPSET = 7, LAST_OPSET = 29 };

// A row without a translation is the heading of those after it. The last row has no names.
extern const Operator onnx_operators[];

// NULL if tank lacks it. The default domain is "".
const Operator *onnx_find_operator(const char *domain, const char *name);

// arithmetic.c
Translation onnx_bit_cast, onnx_bit_shift, onnx_cast, onnx_cast_like, onnx_clip, onnx_combine,
    onnx_dropout, onnx_formula, onnx_gelu, onnx_is_inf, onnx_mean, onnx_mod, onnx_pow, onnx_where;

// create.c
Translation onnx_constant, onnx_constant_of_shape, onnx_eye_like, onnx_one_hot, onnx_range,
    onnx_shape, onnx_size, onnx_trilu;

// layout.c
Translation onnx_center_crop_pad, onnx_concat, onnx_depth_to_space, onnx_expand, onnx_flatten,
    onnx_identity, onnx_pad, onnx_reshape, onnx_slice, onnx_split, onnx_squeeze, onnx_tile,
    onnx_transpose, onnx_unsqueeze;

// indexing.c
Translation onnx_compress, onnx_gather, onnx_gather_elements, onnx_gather_nd, onnx_non_zero,
    onnx_reverse_sequence, onnx_scatter_elements, onnx_scatter_nd, onnx_tensor_scatter;

// reductions.c
Translation onnx_arg_extreme, onnx_cumulate, onnx_log_cum_sum_exp, onnx_loss, onnx_reduce,
    onnx_softmax, onnx_top_k;
enum { REDUCE_MEAN = SCALAR_COUNT, REDUCE_L1, REDUCE_L2, REDUCE_SQUARES, REDUCE_LOG_SUM_EXP };
enum { SOFTMAX_PLAIN, SOFTMAX_LOG, SOFTMAX_HARD };

// norms.c
Translation onnx_batch_norm, onnx_group_norm, onnx_instance_norm, onnx_layer_norm,
    onnx_local_response_norm, onnx_lp_norm, onnx_mean_variance_norm, onnx_rms_norm;

// products.c
Translation onnx_det, onnx_einsum, onnx_gemm, onnx_grouped_matmul, onnx_matmul;

// windows.c
Translation onnx_average_pool, onnx_causal_conv, onnx_col2im, onnx_conv, onnx_conv_transpose,
    onnx_global_pool, onnx_lp_pool, onnx_max_pool, onnx_max_unpool;

// The attributes of a convolution of x by `weight`, as all its forms have them.
Convolution call_convolution(Call *call, const Node *x, const Node *weight);

// resample.c
Translation onnx_affine_grid, onnx_grid_sample, onnx_resize;

// signals.c
Translation onnx_dft, onnx_stft, onnx_window;

// attention.c
Translation onnx_attention, onnx_linear_attention, onnx_rotary_embedding;

// recurrent.c
Translation onnx_recurrent;

// quantized.c
Translation onnx_conv_integer, onnx_dequantize, onnx_dynamic_quantize, onnx_matmul_integer,
    onnx_quantize, onnx_quantized_conv, onnx_quantized_formula, onnx_quantized_gemm,
    onnx_quantized_global_pool, onnx_quantized_matmul;

// Where both of the call's first inputs were dequantized from 8 bits, and neither's scale varies
// along the sums, these give their product from the integers. Otherwise NULL.
const Node *quantized_matmul(Call *call, bool transposes_a, bool transposes_b);
const Node *quantized_convolution(Call *call, Convolution convolution);

// block_weights.c
Translation onnx_matmul_n_bits;

// control.c
Translation onnx_if, onnx_loop, onnx_scan;

// sequences.c
Translation onnx_concat_from_sequence, onnx_has_element, onnx_sequence_at, onnx_sequence_construct,
    onnx_sequence_erase, onnx_sequence_insert, onnx_sequence_length, onnx_split_to_sequence;
