// The table of ATen ops (table.c), and the translations that its rows name, by the file of each.
#pragma once

#include "gen/pt2/formula.h"

// A row without a translation is the heading of those after it. The last row has no names.
extern const AtenOp aten_ops[];

// By the op's name without its overload ("add"), or a Python function's in full ("math.floor").
const AtenOp *aten_find(const char *name);

// arithmetic.c
Translation aten_formula, aten_compare, aten_logical, aten_add, aten_clamp, aten_divide, aten_gelu,
    aten_glu, aten_logit, aten_nan_to_num, aten_pow, aten_prelu, aten_round, aten_shift;

// python.c
Translation aten_ignore, aten_item, aten_size, python_arithmetic, python_convert;

// create.c
Translation aten_arange, aten_convert, aten_copy, aten_eye, aten_full, aten_linspace, aten_one_hot,
    aten_triangle, aten_triangle_indices;

// views.c
Translation aten_alias, aten_as_strided, aten_contiguous, aten_diagonal, aten_dropout, aten_expand,
    aten_flatten, aten_layout, aten_meshgrid, aten_move_axes, aten_narrow, aten_permute,
    aten_reshape, aten_select, aten_slice, aten_split, aten_squeeze, aten_transpose, aten_unflatten,
    aten_unfold, aten_unsqueeze;
enum { SPLIT_BY_SIZE, SPLIT_CHUNKS, SPLIT_SECTIONS, SPLIT_UNBIND };
Span arg_slice(Call *call, const Node *x);
Span arg_selection(Call *call, const Node *x);

// rearrange.c
Translation aten_cat, aten_channel_shuffle, aten_diag, aten_diag_embed, aten_diff, aten_flip,
    aten_overwrite, aten_overwrite_diagonal, aten_pad, aten_pixel_shuffle, aten_repeat,
    aten_repeat_interleave, aten_roll;
enum { JOIN_CAT, JOIN_STACK, JOIN_ROWS, JOIN_COLUMNS };
enum { PAD_CONSTANT, PAD_REFLECT, PAD_REPLICATE, PAD_CIRCULAR, PAD_BY_MODE };

// indexing.c
Translation aten_embedding, aten_embedding_bag, aten_embedding_renorm, aten_gather, aten_index,
    aten_index_put, aten_index_select, aten_index_update, aten_masked_scatter, aten_scatter,
    aten_take;

// reductions.c
Translation aten_count, aten_extreme, aten_logsumexp, aten_mean, aten_norm, aten_reduce, aten_scan,
    aten_search, aten_sort, aten_variance;
enum { EXTREME_MAX = 1, EXTREME_INDEX_ONLY = 2 };
enum { VARIANCE_ROOT = 1, VARIANCE_WITH_MEAN = 2 };
const Node *vector_norm(Call *call, const Node *x, double order, unsigned axes);
const Node *log_sum_exp(Call *call, const Node *x, unsigned axes);

// products.c
Translation aten_addmm, aten_attention, aten_bilinear, aten_cosine_similarity, aten_distances,
    aten_einsum, aten_linear, aten_matmul, aten_outer, aten_tensordot, aten_trilinear;

// norms.c
Translation aten_batch_norm, aten_group_norm, aten_layer_norm, aten_loss, aten_nll_loss,
    aten_rms_norm, aten_softmax, aten_weight_norm;
enum { SOFTMAX_PLAIN, SOFTMAX_LOG, SOFTMAX_SAFE };

// windows.c
Translation aten_avg_pool, aten_col2im, aten_convolution, aten_im2col, aten_max_pool;

// resample.c
Translation aten_adaptive_avg_pool, aten_adaptive_max_pool, aten_grid_sample, aten_upsample;
enum { SAMPLE_NEAREST, SAMPLE_NEAREST_EXACT, SAMPLE_LINEAR, SAMPLE_CUBIC, SAMPLE_ANTIALIASED = 4 };

// recurrent.c
Translation aten_recurrent, aten_recurrent_cell;
enum { CELL_TANH, CELL_RELU, CELL_GRU, CELL_LSTM };
