"""JAX operations whose conversion to linalg needs care. Each is a function and its arguments."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

U = np.uint8([[200, 3, 255], [0, 128, 7], [90, 127, 129]])
WORDS = np.uint32([0, 1, 2**31, 2**32 - 1, 2**31 + 5, 77])
INTS = np.int32([0, 1, -1, -(2**31), 2**31 - 1, 96])
FLAGS = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 0]], bool)
X = np.random.default_rng(1).standard_normal((3, 7), np.float32)
TIES = np.float32([[2, np.nan, -0.0, 2, 0, -np.inf, -np.nan, 1, 0], [5, 4, 4, 4, 9, 1, 1, 0, 7]])
WILD = np.float32([-1, 256, 300, np.nan, np.inf, -np.inf, 3e9, -3e9, 2**31, 127.9, -128.9, 5e9])
EMPTY = np.zeros((0, 3), np.float32)
IDS = np.int32([2, 0, 2])


def conv(x, kernel, **options):
    return lax.conv_general_dilated(x[None, None], kernel[None, None], (1, 1), "SAME", **options)


def pool(x, start, combine, size=(2, 2), **options):
    return lax.reduce_window(x, x.dtype.type(start), combine, size, (1, 1), "SAME", **options)


UNSIGNED = {
    "dot": (lambda x: lax.dot(x, x, preferred_element_type=jnp.int32), U),
    "dot_to_float": (lambda x: lax.dot(x, x, preferred_element_type=jnp.float32), U),
    "dot_mixed": (lambda x: lax.dot(x, x.astype("int8"), preferred_element_type=jnp.int32), U),
    "dot_batched": (lambda x: jnp.einsum("ij,ij->i", x, x, preferred_element_type="uint32"), U),
    "dot_of_flags": (lambda x: (x @ x, lax.dot(x, x, preferred_element_type="int32")), FLAGS),
    "conv": (lambda x: conv(x, x, preferred_element_type=jnp.int32), U),
    "max_pool": (lambda x: (pool(x, 0, lax.max), pool(x, 255, lax.min)), U),
    "max_pool_nhwc": (
        lambda x: lax.reduce_window(
            x[None, :, :, None], np.uint8(0), lax.max, (1, 2, 2, 1), (1,) * 4, "VALID"
        ),
        U,
    ),
    "pool_of_flags": (lambda x: (pool(x, False, lax.max), pool(x, True, lax.min)), FLAGS),
    "reductions": (lambda x: (x.max(0), x.min(1), x.argmax(0), x.argmin(1), x.sum(), x.mean()), U),
    "scans": (lambda x: (lax.cummax(x, 1), lax.cummin(x, 0), x.cumsum(1)), U),
    "arithmetic": (
        lambda x: (
            x // 7,
            x % 7,
            x >> 3,
            jnp.clip(x, 5, np.uint32(2**31 + 1)),
            jnp.sign(x),
            abs(x),
            -x,
        ),
        WORDS,
    ),
    "power": (lambda x: (lax.pow(x.astype("float32"), x % 3), x ** (x % 5), x**x), U),
    "to_floats": (lambda x: (x.astype("float32"), x.astype("bfloat16").astype("float32")), WORDS),
    "as_indices": (
        lambda x, i: (x[i], jnp.take(x, i, mode="clip"), lax.dynamic_slice(x, (i[0],), (3,))),
        np.arange(300, dtype=np.float32),
        U[0],
    ),
    "as_scatter_indices": (
        lambda x, i: (
            x.at[i].add(1),
            lax.dynamic_update_slice(x, x[:2] - 9, (i[0],)),
            lax.scatter(x, i[:, None], x[:3], lax.ScatterDimensionNumbers((), (0,), (0,))),
        ),
        np.arange(300, dtype=np.float32),
        U[0],
    ),
    "as_gather_indices": (
        lambda x, i: lax.gather(
            x, i[:, None], lax.GatherDimensionNumbers((), (0,), (0,)), (1,), mode="clip"
        ),
        np.arange(300, dtype=np.float32),
        U[0],
    ),
    "scatter": (lambda x, i: (x.at[i].add(x), x.at[i].max(x), x.at[i].min(x)), U, IDS),
    "scatter_of_flags": (lambda x, i: (x.at[i].max(x), x.at[i].min(x)), FLAGS, IDS),
    "flags": (
        lambda x: (
            x > x.T,
            jnp.maximum(x, x.T),
            x + x.T,
            x.max(0),
            x.argmax(1),
            x.astype("float32"),
            x.cumsum(0),
        ),
        FLAGS,
    ),
    "iota": (lambda x: lax.iota("uint8", 200).astype("int32") + x[1], INTS),
    "random": (
        lambda x: (
            jax.random.bits(jax.random.key(x[5]), (5,)),
            jax.random.uniform(jax.random.key(x[1]), (5,)),
        ),
        INTS,
    ),
}
CASTS = {
    "saturating": (
        lambda x: [x.astype(t) for t in ("uint8", "int8", "uint16", "int32", "uint32", "bool")],
        WILD,
    ),
    "from_half": (
        lambda x: [x.astype("float16").astype(t) for t in ("uint8", "int16", "int32", "uint32")],
        WILD,
    ),
    "from_bfloat": (
        lambda x: [x.astype("bfloat16").astype(t) for t in ("int8", "int16", "int32")],
        WILD,
    ),
    "between_integers": (
        lambda x: [x.astype(t) for t in ("uint8", "int8", "bool", "uint32")],
        INTS,
    ),
    "bitcast": (
        lambda x: (
            lax.bitcast_convert_type(x, "uint8"),
            lax.bitcast_convert_type(x.astype("int16").reshape(3, 2), "int32"),
        ),
        INTS,
    ),
    "reduce_precision": (lambda x: lax.reduce_precision(x, 5, 3), X),
}
ORDER = {
    "sort": (lambda x: (jnp.sort(x), jnp.sort(x, 0), jnp.sort(x, descending=True)), TIES),
    "argsort": (
        lambda x: (jnp.argsort(x), jnp.argsort(x, descending=True), jnp.argsort(x, axis=None)),
        TIES,
    ),
    "top_k": (lambda x, y: (lax.top_k(x, 3), lax.top_k(y, 9)), X, TIES),
    "sort_unsigned": (lambda x, y: (jnp.sort(x), lax.top_k(x, 2), jnp.argsort(y)), U, FLAGS),
    "sort_by_two_keys": (lambda x: lax.sort((x // 100, -x, x), num_keys=2), U),
    "median": (lambda x: (jnp.median(x, 1), jnp.quantile(x, 0.25), jnp.partition(x, 2)), X),
    "unique": (lambda x: (jnp.unique(x, size=4), jnp.searchsorted(jnp.sort(x[1]), x[0])), U),
    "nonzero": (lambda x: (jnp.nonzero(x, size=5), jnp.bincount(x.sum(0), length=4)), FLAGS),
    "argmax_of_nan": (lambda x: (x.argmax(1), x.argmin(1), x.max(1), lax.cummax(x, 1)), TIES),
}
# Lines that are long enough for the merge sort, the scan in blocks and the sorted scatter.
RANDOM = np.random.default_rng(2)
LONG_X = RANDOM.standard_normal((2, 2101), np.float32)
LONG_TIES = RANDOM.choice(TIES.ravel(), (131, 2))
LONG_IDS = RANDOM.integers(-5, 140, 131, np.int32)
WINDOWS = lax.ScatterDimensionNumbers((1, 2), (), (0,))
LONG = {
    "sort": (lambda x: (jnp.argsort(x, 0), jnp.sort(x, 0, descending=True)), LONG_TIES),
    "top_k": (lambda x: lax.top_k(x, 70), LONG_X),
    "two_keys": (lambda i: lax.sort((i.astype("uint8") // 50, -i, i % 3), num_keys=2), LONG_IDS),
    "cumsum": (lambda x: (x.cumsum(1), lax.cummax(x.T, 0, reverse=True)), LONG_X),
    "scans": (
        lambda x, i: (lax.cumlogsumexp(x, 1), lax.cummin(i.astype("uint8")), (i > 9).cumsum()),
        LONG_X,
        LONG_IDS,
    ),
    "segment_sum": (lambda x, i: jax.ops.segment_sum(x.T[:131], i, 120), LONG_X, LONG_IDS),
    "scatter": (
        lambda x, i: (
            x.at[i % 2, i].max(x[0, :131]),
            x.at[:1, i].mul(2),
            jax.vmap(lambda row, ids: row.at[ids].add(row[:131]))(x, jnp.stack([i, i * 9])),
            lax.scatter_add(x.T[:99], i[:, None], x.ravel()[:393].reshape(131, 3, 1), WINDOWS),
        ),
        LONG_X,
        LONG_IDS,
    ),
}
BITS = {
    "clz": (
        lambda x, y: (lax.clz(x), lax.clz(y), lax.population_count(x), lax.population_count(y)),
        INTS,
        U,
    ),
    "shifts": (lambda x: (x << x, x >> x, lax.shift_right_logical(x, x), ~x), INTS),
    "division": (
        lambda x: (lax.div(x, x[::-1]), lax.rem(x, x[::-1]), x // -1, lax.div(x, 0 * x)),
        INTS,
    ),
    "nextafter": (
        lambda x: (jnp.nextafter(x, 1).view("int32"), jnp.signbit(x), jnp.frexp(x), jnp.sign(x)),
        X,
    ),
}
EMPTIES = {
    "sum": (lambda x: (x.sum(0), x.prod(0), x.max(0, initial=-1), (x > 0).all(0), x.sum()), EMPTY),
    "of_constants": (lambda x: jnp.zeros((0, 3)).sum(0) + x[0, :3], X),
    "results": (
        lambda x: (x.sum(1), x + 1, x.T, jnp.sort(x, 0), x.cumsum(0), x.reshape(3, 0)),
        EMPTY,
    ),
    "dot": (lambda x: (x.T @ x + 1, x @ x.T), EMPTY),
    "joined": (
        lambda x, y: (jnp.concatenate([x, y[:, :3]]), jnp.pad(x, 1, constant_values=2)),
        EMPTY,
        X,
    ),
    "indexed": (lambda x, i: (x[i], x.at[i].add(1), x[i].sum(0)), X, IDS[:0]),
}
OTHERS = {
    "scatter_apply": (lambda x, i: x.at[i[:2]].apply(jnp.sin), X, IDS),
    "barrier": (
        lambda x: (
            lax.optimization_barrier(x),
            jax.grad(lambda v: jax.checkpoint(jnp.sin)(v).sum())(x),
        ),
        X,
    ),
    "special": (
        lambda x: (
            lax.erf_inv(x / 4),
            lax.lgamma(abs(x) + 2),
            lax.erfc(x),
            jnp.arcsinh(x),
            lax.logistic(x),
            jnp.cbrt(x),
            jnp.tan(x / 4),
        ),
        X,
    ),
    "pad": (lambda x: (lax.pad(x, 0.0, ((-1, 2, 1), (1, -2, 0))), x[::-1, ::2]), X),
}

CASES = {
    f"{kind}-{name}": case
    for kind, cases in {
        "unsigned": UNSIGNED,
        "cast": CASTS,
        "order": ORDER,
        "long": LONG,
        "bits": BITS,
        "empty": EMPTIES,
        "other": OTHERS,
    }.items()
    for name, case in cases.items()
}


def together(names):
    """One function that does all these cases, and its arguments."""
    functions = [CASES[name][0] for name in names]

    def forward(*arguments):
        return [function(*own) for function, own in zip(functions, arguments, strict=True)]

    return forward, [CASES[name][1:] for name in names]
