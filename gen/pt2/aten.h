// The table of ATen ops (table.c), and the translations that its rows name, by the file of each.
#pragma once

#include "gen/pt2/formula.h"

// A row without a translation is the heading of those after it. The last row has no names.
extern const AtenOp aten_ops[];

// By the op's name without its overload ("add"), or a Python function's in full ("math.floor").
const AtenOp *aten_find(const char *name);

// arithmetic.c
Translation aten_add, aten_clamp, aten_compare, aten_divide, aten_fake_quantize, aten_formula,
    aten_frexp, aten_gelu, aten_glu, aten_is_close, aten_is_in, aten_logical, aten_logit,
    aten_multiply, aten_nan_to_num, aten_next_after, aten_pow, aten_prelu, aten_round, aten_shift;

// special.c
Translation aten_bessel, aten_erfcx, aten_erfinv, aten_log_gamma, aten_log_ndtr, aten_ndtri,
    aten_polygamma, aten_zeta;

// complex.c
Translation aten_complex, aten_part, aten_view_as_complex, aten_view_as_real;

// fourier.c
Translation aten_fourier, aten_stft;
enum { FOURIER_INVERSE = 1, FOURIER_GIVES_HALF = 2, FOURIER_TAKES_HALF = 4 };

// python.c
Translation aten_ignore, aten_item, aten_size, python_arithmetic, python_convert;

// create.c
Translation aten_arange, aten_convert, aten_copy, aten_eye, aten_fill_diagonal, aten_frequencies,
    aten_full, aten_linspace, aten_one_hot, aten_triangle, aten_triangle_indices, aten_window;

// views.c
Translation aten_alias, aten_as_strided, aten_at_least, aten_contiguous, aten_diagonal,
    aten_dropout, aten_expand, aten_flatten, aten_layout, aten_meshgrid, aten_move_axes,
    aten_narrow, aten_permute, aten_reshape, aten_select, aten_slice, aten_split, aten_squeeze,
    aten_transpose, aten_unflatten, aten_unfold, aten_unsqueeze;
enum { SPLIT_BY_SIZE, SPLIT_CHUNKS, SPLIT_SECTIONS, SPLIT_UNBIND };
Span arg_slice(Call *call, const Node *x);
Span arg_selection(Call *call, const Node *x);
bool tensor_is_channels_last(const Value *tensor);

// rearrange.c
Translation aten_block_diag, aten_cartesian_product, aten_cat, aten_channel_shuffle, aten_diag,
    aten_diag_embed, aten_diff, aten_flip, aten_overwrite, aten_overwrite_diagonal, aten_pad,
    aten_pixel_shuffle, aten_repeat, aten_repeat_interleave, aten_roll, aten_roll_halfway,
    aten_rotate;
enum { JOIN_CAT, JOIN_STACK, JOIN_VERTICAL, JOIN_HORIZONTAL, JOIN_COLUMNS, JOIN_DEPTH };
enum { PAD_BY_MODE = -1 };  // In place of a PadMode.

// indexing.c
Translation aten_embedding, aten_embedding_bag, aten_embedding_renorm, aten_gather, aten_histogram,
    aten_index, aten_index_put, aten_index_select, aten_index_update, aten_masked_scatter,
    aten_masked_select, aten_max_unpool, aten_nonzero, aten_put, aten_scatter, aten_take;

// reductions.c
Translation aten_count, aten_extreme, aten_log_cumsum_exp, aten_logsumexp, aten_mean,
    aten_min_and_max, aten_nan_mean, aten_norm, aten_reduce, aten_renorm, aten_scan,
    aten_sum_to_size, aten_trace, aten_variance;
enum { EXTREME_MAX = 1, EXTREME_INDEX_ONLY = 2 };
enum { VARIANCE_ROOT = 1, VARIANCE_WITH_MEAN = 2 };
const Node *keep_if_asked(Call *call, const Node *reduced, unsigned axes);

// sorting.c
Translation aten_kth_value, aten_median, aten_mode, aten_quantile, aten_search, aten_sort;

// products.c
Translation aten_addbmm, aten_addmm, aten_addr, aten_attention, aten_bilinear, aten_chain,
    aten_cosine_similarity, aten_cross, aten_distances, aten_einsum, aten_inner, aten_kronecker,
    aten_linear, aten_matmul, aten_outer, aten_tensordot, aten_trilinear, aten_vector_dot;

// quantized.c
Translation aten_int4_linear, aten_int8_linear;

// solvers.c
Translation aten_cholesky, aten_cholesky_solve, aten_determinant, aten_inverse, aten_matrix_power,
    aten_solve, aten_solve_triangular, aten_tensor_inverse, aten_tensor_solve,
    aten_triangular_solve;

// norms.c
Translation aten_batch_norm, aten_group_norm, aten_layer_norm, aten_rms_norm, aten_softmax,
    aten_weight_norm;
enum { SOFTMAX_PLAIN, SOFTMAX_LOG, SOFTMAX_SAFE };

// losses.c
Translation aten_cosine_loss, aten_loss, aten_nll_loss, aten_poisson_loss, aten_triplet_loss;

// windows.c
Translation aten_adaptive_avg_pool, aten_adaptive_max_pool, aten_avg_pool, aten_col2im,
    aten_convolution, aten_im2col, aten_max_pool;

// resample.c
Translation aten_upsample;
enum { SAMPLE_ANTIALIASED = 4 };  // Added to a SampleFilter.

// grid.c
Translation aten_affine_grid, aten_grid_sample;

// recurrent.c
Translation aten_recurrent, aten_recurrent_cell;
