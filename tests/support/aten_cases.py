"""Expressions that exercise the ATen table, by family. `{a;b}` stands for one case with each."""

import itertools
import math
import re

import torch
from torch.utils import _pytree as pytree

from support import pt2


def make_inputs():
    """The tensors that the cases name."""
    torch.manual_seed(0)
    randn, tensor = torch.randn, torch.tensor
    return {
        "x": randn(2, 3, 4) * 2,
        "y": randn(3, 4),
        "m": randn(4, 5),
        "v": randn(4),
        "s": tensor(1.5),
        "unit": torch.rand(3, 4) * 0.9 + 0.05,
        "odd": tensor([-math.inf, -14, -2.5, -0.5, 0, 0.5, 1.5, 21, math.inf, math.nan]),
        "i": torch.randint(-9, 10, (3, 4)),
        "j": tensor([3, -3, 2, 5], dtype=torch.int32),
        "u": tensor([0, 7, 128, 250], dtype=torch.uint8),
        "b": randn(3, 4) > 0,
        "c": tensor([True, False, False, True]),
        "h": randn(3, 4).half(),
        "bf": randn(3, 4).bfloat16(),
        "d": randn(3, 4).double(),
        "k": tensor([2, 0, 2, 1, 0]),
        "kk": torch.randint(0, 3, (2, 3)),
        "off": tensor([0, 0, 2, 5]),
        "long": randn(2, 1100),
        "line": randn(2, 4, 9),
        "image": randn(2, 4, 7, 6),
        "volume": randn(1, 2, 4, 5, 3),
        "w1": randn(4, 2, 3) / 3,
        "w2": randn(4, 4, 3, 2) / 5,
        "w3": randn(2, 2, 2, 3, 2) / 5,
        "grid": randn(2, 3, 5, 2),
        "q": randn(2, 4, 3, 8),
        "kv": randn(2, 2, 5, 8),
        "z": randn(3, 4, dtype=torch.complex64),
        "square": randn(2, 4, 4) + 3 * torch.eye(4).flip(0),
        "pixels": torch.randint(0, 256, (1, 3, 6, 7), dtype=torch.uint8),
        "far": tensor([131113, 1e9, -3e15, 1e30, 3.4e38]),
        "whole": torch.arange(-9.0, 10),
    }


FAMILIES = {
    "arithmetic": """
        x {+;-;*;/} {y;2}
        {2 - x;3 / y;i / j;i * 0.5;i + j;u + u;u * 2;u - j;b + c;b * c;b + 1;x * s;i * s;h * s}
        torch.{add;sub;rsub}({x, y;i, j}, alpha=3)
        torch.{subtract;multiply;divide;true_divide;floor_divide}(x, y)
        torch.div({i, j;x, y;i, 2}, rounding_mode={'floor';'trunc'})
        torch.{remainder;fmod}({i, j;x, -1.5;u, 3})
        torch.{neg;abs;sign;square;floor;ceil;trunc;round}({odd;i})
        torch.{negative;absolute;sgn;reciprocal;frac}(x)
        torch.round(x * 100, decimals={1;-1})
        x ** {2;3;0;1;-2;11}
        unit ** {0.5;-0.5;1.7;y}
        {2 ** y;i ** 2;i ** j.abs();i.sign() ** j;2 ** i.abs();(-s) ** j}
        {i ** (j.abs() * 1001);u ** u}
        torch.{addcmul;addcdiv}(x, y, unit, value=0.5)
        torch.lerp(x, y, {0.3;unit})
        torch.{maximum;minimum;fmax;fmin;max;min}(odd, odd.flip(0))
        {odd.clamp(-1, 1);i.clip(max=2);x.clamp(y, y + 1);i.clamp_min(0.5);x.clamp_max(y)}
        odd.nan_to_num({;1, 2, 3})
        torch.where(b, {x, y;i, 0.5;1, j;1.0, 0.0})
        {x.masked_fill(b, -torch.inf);x.masked_fill(c, s);i.masked_fill(b, -2**63)}
    """,
    "functions": """
        torch.{sqrt;rsqrt;log;log2;log10;log1p;logit;asin;acos;atanh}(unit)
        torch.{exp;exp2;expm1;sin;cos;atan;sinh;cosh;tanh;asinh;erf;erfc}(x)
        torch.{exp;tanh;sigmoid;erf;atan;sqrt;log}(odd)
        {unit.tan();(unit + 1).acosh();y.logit(0.1);i.cos();b.exp()}
        torch.{atan2;hypot;logaddexp}(x, y)
        torch.xlogy(i, unit)
        torch.{sin;cos}(far)
        F.{relu;relu6;leaky_relu;elu;selu;celu;gelu;logsigmoid;silu;mish;softplus}(x * 3)
        F.{hardtanh;hardsigmoid;hardswish;hardshrink;softshrink;glu}(x * 2)
        F.{leaky_relu;elu;celu;softplus;hardshrink;softshrink}(x, 0.3)
        {F.gelu(odd[1:8], approximate='tanh');F.softplus(x, 2, 1);F.threshold(x, 0.5, -3)}
        {F.prelu(image, v);F.prelu(x, v[:1]);F.hardtanh(x, -2, 0.5);F.glu(x, 0);odd.relu()}
        x.{softmax;log_softmax}({0;-1})
        aten.{softmax;_safe_softmax}(y.masked_fill(~c[:3, None], -torch.inf), 1)
        F.{dropout;dropout1d;alpha_dropout}(x, 0.5, False)
        aten.native_dropout(x, 0.5, False)
    """,
    "bits": """
        {odd;i} {==;!=;<;<=;>;>=} 0.5
        torch.{eq;not_equal;less;less_equal;greater;greater_equal}(i, j)
        {u > j;h > y;h == 0.1;b > c;i < s}
        torch.{isnan;isinf;isposinf;isneginf;isfinite}({odd;i})
        torch.logical_{and;or;xor}(i, c)
        {torch.logical_not(odd);~i;~b;~u}
        {i;u} {&;|;^} {j;5}
        b {&;|;^} c
        torch.bitwise_{and;or;xor;left_shift;right_shift}(i, j.abs())
        {i;j;u} {<<;>>} {2;j * 20}
    """,
    "dtypes": """
        (unit * 100).to(torch.{half;bfloat16;double;int8;uint8;int16;int32;int64})
        {x.long();x.bool();i.bool();b.float();u.int();i.to(torch.uint8);h.bfloat16();i.type_as(x)}
        {h;bf;d} {* 3.3;+ y;/ j}
        F.{gelu;sigmoid;silu;normalize}({h;bf;d})
        {h;bf;d}.{sum(1);softmax(1);cumsum(0);max(0);var(1);sort()}
        {h @ h.T;bf @ bf.T;d @ d.T;i @ i.T;F.linear(h, h, h[:, 0]);F.layer_norm(bf, [4], bf[0])}
        {F.embedding(k, bf);F.embedding_bag(kk, h);F.rms_norm(h, [4]);F.pad(bf, (1, 1))}
        F.scaled_dot_product_attention({h, h, h;bf, bf, bf})
        {F.conv2d(image.half(), w2.half());F.max_pool2d(image.bfloat16(), 2)}
    """,
    "creation": """
        y + torch.{zeros;ones}({4;3, 1}, dtype=torch.{float;int})
        torch.{zeros;ones}_like(i)
        {x.new_zeros(2);x.new_ones(());i.new_full((2,), 7);torch.full((2,), True)}
        {torch.full_like(h, 2.5);torch.scalar_tensor(3);torch.tensor([[1, 2]]);torch.zeros(0, 2)}
        {torch.empty(4);torch.empty_like(v);v.new_empty(4);torch.empty_strided([4], [1])}.copy_(j)
        {torch.empty_permuted([4], [0]).fill_(s);y.clone().zero_();i.clone().fill_(3)}
        torch.arange({5;2, 9, 3;9, 2, -2;0, 1, 0.3;3, 3;4, dtype=torch.float})
        torch.linspace({0, 1, 5;-3, 7, 4;2, 3, 1})
        {torch.eye(3);torch.eye(2, 4, dtype=torch.bool);F.one_hot(kk, 4)}
        {x;b}.{tril;triu}({;1;-1})
        torch.{tril;triu}_indices({4, 4, -1;3, 5, 1})
    """,
    "views": """
        x.{view(6, -1);reshape(-1);view_as(x.view(4, 6));reshape_as(x.view(4, 6));ravel()}
        x.{flatten(1);flatten(0, -2);unflatten(2, (2, -1));detach();transpose(0, 2).reshape(8, 3)}
        x[:1, :, None].{squeeze();squeeze(0);squeeze(1);squeeze((0, 2));unsqueeze(-1)}
        x.{permute(2, 0, 1).contiguous();swapaxes(0, 1);mT;movedim(0, 2);moveaxis((0, 1), (2, 0))}
        {y.t();v.t();y.T;s.flatten();s[None];aten.alias(x);aten._unsafe_view(x, [24]);\
            x[:0].view(4, 0)}
        {v.expand(2, 3, -1);y[:, :1].expand_as(x);s.broadcast_to(2);torch.broadcast_tensors(x, v)}
        torch.meshgrid(v, y[:, 0], indexing={'ij';'xy'})
        x[{1;-1;:, 1:;..., :-1;..., 1::2;..., -3:9;:, 2:1;:, -9:2;0, :, -2}]
        x.{narrow(2, 1, 2);narrow(1, -2, 1);split(3, 2);split([1, 0, 3], -1);unbind(1)}
        line.{chunk(4, 2);tensor_split(4, 2);tensor_split([2, 7], 2);unsafe_chunk(2);\
            unsafe_split(1)}
        x.{diagonal();diagonal(1, 1, 2);diagonal(-1, 2, 0);unfold(2, 2, 1);unfold(1, 2, 3)}
        {x.as_strided((3, 2), (5, 2), 1);x.mT.as_strided((2, 2), (1, 3));\
            x[1].as_strided((3,), (2,))}
    """,
    "rearranging": """
        torch.{cat;concat;concatenate;stack}([y, i, y], {0;-1})
        torch.{vstack;hstack}({[v, v];[y, y]})
        {torch.cat([torch.zeros(0), y]);torch.stack([s, s]);torch.cat([b, b[:0]])}
        y.{repeat(2, 1, 3);tile(2);repeat_interleave(2);repeat_interleave(3, 0);flip(0, 1)}
        {odd[:5].repeat_interleave(k, output_size=5);torch.repeat_interleave(k, output_size=5)}
        x.{roll(5);roll((1, -5), (1, 2));diff();diff(2, 1);diff(prepend=x, append=x[..., :1])}
        {v;y}.diag({0;1;-2})
        y.diag_embed({;1, 0, 2;-1, 2, 0})
        {x.slice_scatter(x[..., :2] * 2, 2, 1, 4, 2);x.select_scatter(y, 0, -1)}
        x.diagonal_scatter({y[:2].T;y[:2, :2], -1, 1, 2;y[:, :2], 1, 0, 2})
        F.pad({line, (2, 1);image, (1, 2, 3, 0);volume, (1, 0, 2, 1, 1, 1)}, {'reflect';\
            'replicate'})
        F.pad(image, {(1, 2, 0, 1), 'circular';(2, -1, -2, 1), value=1.5;(0, 0, 0, 0, 1, 1)})
        {F.pad(b, (1, 0));aten.constant_pad_nd(i, [1, 1], 7)}
        aten.{reflection;replication}_pad{1d(line, [2, 1]);2d(image, [1] * 4);3d(volume, [1] * 6)}
        {F.pixel_shuffle(image, 2);F.pixel_unshuffle(image[:, :, 1:], 3);\
            F.channel_shuffle(image, 2)}
    """,
    "embeddings": """
        F.embedding({k;kk.int();k[0]}, m, padding_idx={None;2})
        F.embedding_bag(k, m, off, mode={'sum';'mean';'max'}, {;padding_idx=-2;\
            include_last_offset=True})
        F.embedding_bag(kk, m, mode={'sum';'mean';'max'}, include_last_offset={True;False})
        F.embedding_bag({k;k.int()}, m, {off;off.int()}, mode='sum', per_sample_weights=m[0])
        {F.embedding_bag(k[:0], m, off[:2]);F.embedding_bag(kk, m, mode='sum', \
            per_sample_weights=y[:2, :3])}
        aten._embedding_bag{;_forward_only}(m, k, off, False, 1, False, None, False, {-1;2})[0]
        F.embedding(k[:2], m.clone(), max_norm=1.2, norm_type={2.0;1.0})
    """,
    "indexing": """
        x[{kk - 1;:, k;..., -k;:, kk, kk[0];kk - 1, :, kk;k - 1, k, -k;:, k[0]}]
        {image[:, k, :, k];image[:, :, kk, kk];aten._unsafe_index(y, [k]);y.take(i)}
        x.{index_select(1, k);index_select(-1, k[0]);gather(1, kk[:, :, None]);gather(2, kk[None])}
        y.take_along_dim({kk[:1].T, 1;kk;kk[:, :1], 0})
        y.index_put(({k;k, k;kk, kk[0]},), {s;v[:1]}, accumulate={True;False})
        {y.index_put((b,), s);y.index_put((c[:3],), v);y.index_put((b,), s, True)}
        {v.index_put((c,), m[0, :2]);x.index_put((k[:2] - 2,), x * 2)}
        aten.index_put(x, [{None, k[:2];None, None, c;k[:2] - 1, None, k[:2]}], s)
        {y.index_add(0, k, m.T, alpha=2);y.index_copy(0, k[:2], m.T[:2]);x.index_fill(1, k - 2, 9)}
        {y.scatter(1, kk, 7);y.scatter(0, i.argsort(0), unit);y.scatter_add(0, kk, m)}
        {b.scatter(1, kk, True);i.scatter_add(1, kk, i);y.scatter(1, kk, 2, reduce={'add';\
            'multiply'})}
        y.scatter_reduce(1, kk, m, {'sum';'prod';'mean';'amax';'amin'}, include_self={True;False})
        {i.scatter_reduce(1, kk, i, 'mean');x.masked_scatter(b, line)}
    """,
    "reductions": """
        x.{sum;mean;amax;amin;var;std;logsumexp}({1;(0, -1), keepdim=True})
        x.{sum;mean;prod;max;min;argmax;argmin;var;norm}()
        {b.sum(0);u.sum();i.prod(1);s.sum(0);x[:0].sum(0);j.sum(dtype=torch.float);odd.max()}
        {b;i}.{any;all;count_nonzero}({;1;(0, 1)})
        {x;i;odd}.{max;min;argmax;argmin}({0;-1, keepdim=True})
        {x.var(1, unbiased=False);x.std(2, correction=2);torch.var_mean(x, 1);torch.std_mean(x)}
        torch.linalg.vector_norm(x, {0;1;2;3;torch.inf;-torch.inf}, 1)
        {torch.linalg.norm(y);torch.linalg.norm(x, 1, 2);aten.norm(x, 3, [1], True);b.max(1)}
        {x;i}.{cumsum;cumprod;cummax;cummin}({0;-1})
        {b.cumsum(1);s.cumsum(0);odd.cummax(0);long.sign().cumsum(1)}
        {x;i;odd}.sort(dim={0;-1}, descending={True;False}, stable=True)
        {x;long}.topk({2;3, largest=False})
        torch.cat([long[0] * torch.nan, odd[-2:-1], odd[:2]]).topk(3, largest=False)
        {x.topk(1, 0);x.argsort(1, True);torch.bucketize(i, off, right={True;False})}
        torch.searchsorted(y.sort()[0], unit, {;side='right'})
    """,
    "products": """
        {x @ m;x @ v;v @ m;v @ v;y @ x.mT;x[:, None] @ x.mT;x[:1] @ x.mT;y[:, :0] @ m[:0]}
        {y.mm(m);x.bmm(x.mT);y.mv(v);v.dot(v);v.outer(j);F.linear(x, y, v[:3]);F.linear(x, v)}
        torch.addmm({m[0];odd[5:]}, y, m, {beta=0;beta=0.5, alpha=2})
        {torch.baddbmm(s, x, x.mT, alpha=2);torch.addmv(v[:3], y, v);F.bilinear(y[:, :3], \
            y, x, v[:2])}
        torch.einsum({'bij,jk->bki', x, m;'...j,jk', x, m;'ii->i', m[:, :4];'ii', m[:, :4]})
        torch.einsum({'a b c, b c -> a', x, y;'i,j', v, j.float();'bij,ij,jk->k', x, y[:1], m})
        torch.tensordot(x, {y;m, 1;x, ([0, 2], [0, 2])})
        {F.cosine_similarity(x, y, -1);torch.cdist(x, y);torch.cdist(y, unit, 1);torch.pdist(m)}
        F.scaled_dot_product_attention(q[:, :2], kv, kv, {;is_causal=True;scale=0.3})
        F.scaled_dot_product_attention(q[:, :1], kv, kv)
        F.scaled_dot_product_attention(q[:, :2], kv, kv, {m[:3];(m[:3] > 0) & c[:3, None]})
        F.scaled_dot_product_attention(q, {kv, kv, enable_gqa=True;kv[:1, :1], kv[:1, :1]})
        aten._scaled_dot_product_flash_attention_for_cpu(q, q, q, 0.0, True)[0]
    """,
    "norms": """
        F.layer_norm(x, {[4];[4], v, v, 0.1;[3, 4], y})
        {aten.native_layer_norm(x, [4], v, None, 1e-3);F.rms_norm(x, [4], v, 1e-3);\
            F.rms_norm(x, [3, 4])}
        F.group_norm({image, 2, v, v;line, 4;y, 1, eps=0.1})
        aten.native_group_norm(image, v, None, 2, 4, 42, 2, 1e-3)
        F.batch_norm({image;y}, {v, unit[0], v, v;v, unit[0];None, None, v, training=True})
        F.batch_norm(image, v.clone(), unit[0].clone(), training=True)
        aten.native_batch_norm(image, v, v, None, None, True, 0.1, 1e-3)
        F.instance_norm(image, {;weight=v, bias=v;v, unit[0], use_input_stats=False})
        aten._weight_norm_interface(y, y[:, :1].contiguous())
        {torch._weight_norm(x, x[:, :1, :1], 0);torch._weight_norm(x, v.view(1, 1, 4), 2)}
        F.{mse_loss;l1_loss;binary_cross_entropy}(unit, b.float(), reduction={'mean';'none'})
        F.binary_cross_entropy_with_logits(y, unit, {reduction='sum';v, pos_weight=unit[0]})
        F.{nll_loss;cross_entropy}({m.T, k;m.T, k, unit[0], ignore_index=2;x.mT, kk, \
            reduction='none'})
    """,
    "convolution": """
        F.conv1d(line, w1, {None, 1, 0;v, 2, 3;v, 1, 'same', 2}, groups=2)
        F.conv2d(image, w2, {;v, (2, 1), (1, 2);None, 1, 'same';v, 2, 'valid', (2, 1)})
        F.conv2d({image, w2[:, :1], v, padding=1, groups=4;image[0], w2;image, w2[..., \
            :1, :1], stride=2})
        F.conv3d(volume, {w3, v[:2], (1, 2, 1), 1;w3[:, :1], groups=2})
        F.conv_transpose1d(line, w1, {;v, 3, 1, 2, 2, 2;None, 2, 4})
        F.conv_transpose2d(image, w2, {v, 2, 1, 1;None, (1, 2), 0, 0, 2})
        F.conv_transpose3d(volume, w3, None, 2)
        F.max_pool2d(image, {2;3, 2, 1;(3, 2), 2, 0, (2, 1), True;2, 2, 1, 1, True}, \
            return_indices={True;False})
        F.max_pool{1d(line, 3, 2, 1;3d(volume, 2, 1}, return_indices={True;False})
        F.avg_pool2d(image, {2;3, 2, 1;3, 2, 1, True;3, 2, 1, True, False;2, divisor_override=3})
        {F.avg_pool1d(line, 4, 3, 2, True);F.avg_pool3d(volume, 3, 2, 1, False, False)}
        F.adaptive_{avg;max}_pool2d(image, {1;(3, 4);(9, None)})
        F.adaptive_{avg;max}_pool{1d(line, 4);3d(volume, (3, 2, 2))}
        F.adaptive_max_pool2d(image, (3, 4), return_indices=True)
        F.unfold(image, {2;(3, 2), 2, 1, 2})
        F.fold(line, {(4, 4), 2;(5, 5), 2, 2, 1, 2})
    """,
    "resampling": """
        F.interpolate({line;image;volume}, {scale_factor=2;scale_factor=0.7;size=8}, \
            mode='nearest{;-exact}')
        F.interpolate(image, {scale_factor=1.5;size=(4, 11);size=1}, mode='bi{linear;\
            cubic}', align_corners={True;False})
        F.interpolate({line, 5, mode='linear';volume, None, 1.4, mode='trilinear'})
        F.interpolate(image, {(3, 4);(9, 2)}, mode='bi{linear;cubic}', antialias=True)
        F.grid_sample(image, grid, {'bilinear';'nearest'}, {'zeros';'border';\
            'reflection'}, {True;False})
        F.grid_sample(image, grid, 'bicubic', {'zeros', True;'reflection', False})
    """,
    "special": """
        torch.{lgamma;digamma;i0;sinc;deg2rad;rad2deg;signbit;erfc}(x)
        torch.special.{entr;ndtr;log_ndtr;i1;i0e;i1e;gammaln}({x;odd[1:8]})
        {(unit * 2 - 1).erfinv();odd.erfinv();torch.special.ndtri(unit ** 9);odd.signbit()}
        {torch.special.erfcx(x.abs() * 3 - 1);(unit + 1).mvlgamma(3);unit.polygamma({1;2})}
        {torch.special.zeta(unit + 2, unit * 9);torch.special.xlog1py(y, unit);y.ldexp(j)}
        torch.{copysign;heaviside;logaddexp2;isclose;hypot}(odd[:9], odd[:9, None])
        {odd.nextafter(odd[:, None]).nan_to_num().view(torch.int32);torch.isin(i, j, invert=True)}
        {far.hypot(far);far.acosh();torch.fake_quantize_per_tensor_affine(x, 0.1, 3, 0, 15)}
        torch.fake_quantize_per_channel_affine(y, unit[0], j.abs(), 1, 0, 7)
        torch.{hann;hamming;blackman;bartlett}_window({1;6;7, periodic=False})
    """,
    "statistics": """
        {x;odd;i}.{median;nanmedian}()
        {x;odd;s}.{median(0);nanmedian(-1, True);kthvalue(1);aminmax(dim=0);logcumsumexp(0)}
        {i.mode(0)[0];odd.nansum();odd[1:].nanmean();y.trace();x.sum_to_size(3, 1);y.msort()}
        x.quantile({0.3;unit[0], 1, True}, interpolation={'linear';'nearest';'midpoint'})
        {odd.quantile(0.5);odd.nanquantile(0.5);x.histc(5);x.histc(4, -1, 2);y.renorm(1, 0, 2)}
        {y.dist(unit, 3);F.pairwise_distance(y, unit);torch.linalg.matrix_norm(x, {1;-torch.inf})}
        {torch.searchsorted(y, unit, sorter=y.argsort());torch.searchsorted(odd, odd)}
        F.{smooth_l1_loss;huber_loss;soft_margin_loss;hinge_embedding_loss;kl_div}(y, unit)
        {F.poisson_nll_loss(y, unit * 3, full=True);F.margin_ranking_loss(y, unit, y.sign(), 1)}
        {F.cosine_embedding_loss(y, unit, v[:3].sign());F.triplet_margin_loss(y, unit, -y, \
            swap=True)}
        F.cross_entropy({y, unit;m.T, k}, v.abs(), label_smoothing=0.2)
    """,
    "algebra": """
        torch.linalg.{inv;det;slogdet;inv_ex}(square)
        {square.logdet();square.matrix_power({0;3;-2});(square * c).det();\
            torch.linalg.solve(square, v)}
        torch.linalg.solve(square, {m;y, left=False})
        torch.linalg.solve_triangular(square + 4 * torch.eye(4), {m;y, left=False}, upper={True;\
            False})
        torch.linalg.cholesky(square @ square.mT, upper={True;False})
        {m.cholesky_solve(square.tril() + 4 * torch.eye(4));torch.linalg.multi_dot([y, m, m.T])}
        {torch.addbmm(s, x, x.mT, beta=2);y.addr(v[:3], v);x.inner(y);y.kron(v);y.cross(unit, 0)}
        {torch.linalg.vecdot(x, y);aten._weight_int8pack_mm(q[0, 0], (kv[0, 0] * 40).char(), m[0])}
    """,
    "complex": """
        torch.view_as_real(torch.view_as_complex(x.view(2, 3, 2, 2)) * torch.polar(unit, y)[:, :2])
        z {+;-;*;/} {z.flip(0);y;2;(1 - 2j)}
        z.{abs();angle();real;imag;conj() * z;exp();sum(0);T.reshape(2, 6);isreal();unbind(1)}
        {z[k];z[1:, None];torch.cat([z, y]);z @ z.T;torch.exp(1j * y);y.cfloat();torch.where(b, \
            z, y)}
        torch.einsum('ij,kj->ik', z, torch.complex(y, unit))
        torch.fft.{fft;ifft;irfft;hfft;fft2;irfftn}(z, norm={None;'ortho'})
        torch.fft.{rfft(line, 7);rfft(line, 12, 1);ihfft2(x);rfftn(x, (2, 5));fftshift(y);\
            fftfreq(5)}
        long[:, :40].stft(8, {2;3, 5, torch.hann_window(5), normalized=True}, return_complex=True)
    """,
    "corners": """
        F.pad(line, {(-1, 1);(2, -3)}, {'circular';'reflect'})
        {x.diff(0, prepend=x);b.diff();x.topk(0);x.unfold(2, 0, 1);b.sum(dtype=torch.bool)}
        s.{topk(1);sort();unfold(0, 1, 1);gather(0, k[1]);index_select(0, k[1])}
        s.{scatter(0, k[1], 2);scatter_add(0, k[1], s);index_add(0, k[1], s);index_fill(0, k[1], 2)}
        {torch.addmm(m[0], y * torch.inf, m, alpha=0);torch.arange(-1000, 1000, 0.1)[9990:10010]}
        F.interpolate({line[..., :2];image[..., :2, :3];long.view(1, 1, 2, -1)}, \
            scale_factor={1.4;2.1})
        {F.interpolate(line, scale_factor=41);F.interpolate(line[..., :2], 41, \
            mode='nearest-exact')}
        F.interpolate(pixels, {(9, 4);(6, 15)}, mode='bi{linear;cubic}', antialias={True;False})
        {F.adaptive_avg_pool1d(odd[None, :9], 4);F.grid_sample(image / (image > -9), grid * 9)}
        {F.grid_sample(volume, x.view(1, 2, 2, 2, 3) / 2);F.affine_grid(x, (2, 1, 2, 3, 1))}
        {y.index_reduce(0, k, m.T, {'mean';'amax'});y.put(k[:2] - 1, v[:2]);\
            y.as_strided_scatter(v, [4], [3])}
        F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2)
        {torch.atleast_3d(s, v, y);torch.dstack([y, y]);torch.column_stack([v, m]);x.hsplit(3)}
        {y.fliplr();y.rot90(3);v.diagflat(1);torch.block_diag(y, v);torch.cartesian_prod(v, v[:2])}
        {torch.permute_copy(y, (1, 0)).neg_(), y;torch.narrow_copy(y, 1, 1, 2);torch.unbind_copy(y)}
        {y.clone();m.T.clone()}.fill_diagonal_(7, wrap={True;False})
        {y.view(torch.{int32;int16;uint8;int64});j.view(torch.uint8);u.view(torch.int32);\
            h.view(torch.short)}
        {(y * 2).view(torch.int32) & 255;(j.abs() << 27).view(torch.float) * 1e30;\
            b.view(torch.int8)}
        {x[x > 0].{sum();mean();max()};(x[:, b] * 2).sum(1);y.masked_select(c).amin();\
            b[c[:3]].all()}
    """,
    # Compared without tolerance.
    "exact": """
        torch.div(whole{;.half();.bfloat16()}, {0.3;0.1;whole * 0 + 0.3}, rounding_mode={'trunc';\
            'floor'})
        torch.div(whole.half(), whole.half() * 0 + 0.3, rounding_mode={'trunc';'floor'})
        {whole.half();whole.bfloat16()} {+;-;*;%} {0.1;2049;s / 5}
        {0.1 % h;h.fmod(0.1);h + i * 683;h.diff(2);F.hardshrink(h * 0 + 0.3, 0.3)}
        torch.baddbmm(h[0, 0], h[None] * 0 + 200, h.T[None] * 0 + 200, beta=0, alpha=0.125)
        F.conv1d(h[None] * 0 + 200, h[None, :, :1] * 0 + 200, h[0, :1] * 0 - 60000)
        torch.linspace({0.9, 1.9, 3;-7.7, 9.2, 29;0, 2**40 + 1, 3}, dtype=torch.{long;float})
        {torch.linspace(0.1, 77.7, 99, dtype=torch.half);torch.logspace(0.9, 2.9, 3, \
            dtype=torch.int)}
        torch.arange({3.1;0.5, 7.7, 1.5;-3.5, 4}, dtype=torch.{long;int})
        torch.arange(0, -8, -4, dtype=torch.{half;bfloat16;float})
        {torch.arange(0, -8, -4) < 0;torch.arange(0, -8, -4).{abs();sign();clamp(min=-1)}}
        F.interpolate(h[None, None] * 0 + torch.eye(3, 4).half(), (3, 7), mode='bicubic')
    """,
}


def expand(line):
    """Every way of taking one choice from each pair of braces, innermost first."""
    found = re.search(r"\{([^{}]*)\}", line)
    if not found:
        return [line]
    start, end = found.span()
    choices = (line[:start] + choice + line[end:] for choice in found[1].split(";"))
    return list(dict.fromkeys(itertools.chain.from_iterable(map(expand, choices))))


def cases(family):
    lines = re.sub(" {2,}", "", FAMILIES[family]).strip().splitlines()
    return [case for line in lines for case in expand(line)]


NAMES = {"torch": torch, "F": torch.nn.functional, "aten": torch.ops.aten}


def module_of(expressions):
    """One module with an output for each result of each expression, and its arguments."""
    words = set(re.findall(r"\w+", " ".join(expressions)))
    inputs = {name: tensor for name, tensor in make_inputs().items() if name in words}

    def compute(*args):
        names = {**NAMES, **dict(zip(inputs, args, strict=True))}
        return {
            f"{expression} #{k}": result
            for expression in expressions
            for k, result in enumerate(pytree.tree_leaves(eval(expression, names)))
        }

    return pt2.Function(compute), tuple(inputs.values())
