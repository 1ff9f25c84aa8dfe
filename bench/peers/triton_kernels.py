"""The examples on blocks, as Triton has them. Each takes sizes that its blocks divide."""

import torch
import triton
import triton.language as tl
from torch import Tensor

LOG2E = tl.constexpr(1.4426950408889634)


def configs(*choices: tuple[int, int, int, int, int]) -> list[triton.Config]:
    return [
        triton.Config({"ROWS": m, "COLUMNS": n, "DEPTH": k}, num_warps=warps, num_stages=stages)
        for m, n, k, warps, stages in choices
    ]


@triton.autotune(  # type: ignore[misc]
    configs(
        (128, 256, 64, 8, 3),
        (128, 128, 64, 4, 3),
        (256, 128, 64, 8, 3),
        (128, 128, 64, 8, 3),
        (128, 128, 32, 4, 4),
        (128, 64, 64, 4, 3),
        (128, 64, 32, 4, 4),
    ),
    key=["KIND"],
)
@triton.jit  # type: ignore[misc]
def product(  # type: ignore[no-untyped-def]
    a,
    b,
    other,
    out,
    SIZE: tl.constexpr,
    KIND: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    per_band = 8 * (SIZE // COLUMNS)
    in_band = tl.program_id(0) % per_band
    rows = (tl.program_id(0) // per_band * 8 + in_band % 8) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = in_band // 8 * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    steps = tl.arange(0, DEPTH)
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    ups = tl.zeros((ROWS, COLUMNS), tl.float32)
    for k in range(0, SIZE, DEPTH):
        left = tl.load(a + rows * SIZE + k + steps[None, :])
        depths = k + steps[:, None]
        if KIND == "biased_matmul":
            right = tl.load(b + depths * SIZE + columns)
        elif KIND == "swiglu":
            right = tl.load(b + columns * SIZE + depths)
            ups = tl.dot(left, tl.load(other + columns * SIZE + depths), ups)
        else:
            words = tl.load(b + columns * (SIZE // 8) + k // 8 + tl.arange(0, DEPTH // 8)[:, None])
            values = words[:, None, :] << (28 - 4 * tl.arange(0, 8))[None, :, None] >> 28
            scales = tl.load(other + columns * (SIZE // 128) + k // 128)
            right = tl.reshape(values, (DEPTH, COLUMNS)).to(left.dtype) * scales
        sums = tl.dot(left, right, sums)
    if KIND == "biased_matmul":
        x = sums + tl.load(other + columns)
        sums = x * tl.sigmoid(x * (1.5957691 + 0.0713548 * x * x))
    elif KIND == "swiglu":
        sums = sums * tl.sigmoid(sums) * ups
    tl.store(out + rows * SIZE + columns, sums)


def multiply(kind: str, a: Tensor, b: Tensor, other: Tensor) -> Tensor:
    """All the matrices are square."""
    out = torch.empty_like(a)
    size = a.shape[0]
    product[lambda own: (size * size // own["ROWS"] // own["COLUMNS"],)](
        a, b, other, out, size, kind
    )
    return out


@triton.jit  # type: ignore[misc]
def attend_to(  # type: ignore[no-untyped-def]
    state,
    q,
    k,
    v,
    rows,
    begin,
    end,
    scale,
    window,
    cap,
    IS_MASKED: tl.constexpr,
    DEPTH: tl.constexpr,
):
    top, total, sums = state
    for first in range(begin, end, DEPTH):
        keys = first + tl.arange(0, DEPTH)
        places = keys[:, None] * q.shape[1] + tl.arange(0, q.shape[1])[None, :]
        scores = tl.dot(q, tl.trans(tl.load(k + places))) * (scale / cap)
        scores = tl.inline_asm_elementwise(
            "tanh.approx.f32 $0, $1;", "=f,f", [scores], tl.float32, True, 1
        )
        if IS_MASKED:
            age = rows - keys[None, :]
            scores = tl.where((age >= 0) & (age < window), scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1) * (cap * LOG2E))
        weights = tl.exp2(scores * (cap * LOG2E) - new_top[:, None])
        shrink = tl.exp2(top - new_top)
        total = total * shrink + tl.sum(weights, 1)
        sums = tl.dot(weights.to(q.dtype), tl.load(v + places), sums * shrink[:, None])
        top = new_top
    return top, total, sums


@triton.autotune(  # type: ignore[misc]
    configs((128, 128, 64, 8, 3), (128, 128, 128, 8, 2), (64, 128, 64, 4, 3)), key=[]
)
@triton.jit  # type: ignore[misc]
def attention(  # type: ignore[no-untyped-def]
    q,
    k,
    v,
    out,
    length,
    scale,
    window,
    cap,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    """The window is a multiple of the rows, so only the blocks at its two ends need a mask."""
    start = tl.program_id(1) * length * COLUMNS
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * ROWS
    rows = first + tl.arange(0, ROWS)[:, None]
    places = start + rows * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    queries = tl.load(q + places)
    state = (
        tl.zeros((ROWS,), tl.float32) - cap * LOG2E,
        tl.zeros((ROWS,), tl.float32),
        tl.zeros((ROWS, COLUMNS), tl.float32),
    )
    oldest, whole = tl.maximum(first - window, 0), tl.maximum(first + ROWS - window, 0)
    k, v = k + start, v + start
    state = attend_to(state, queries, k, v, rows, oldest, whole, scale, window, cap, True, DEPTH)
    state = attend_to(state, queries, k, v, rows, whole, first, scale, window, cap, False, DEPTH)
    state = attend_to(
        state, queries, k, v, rows, first, first + ROWS, scale, window, cap, True, DEPTH
    )
    tl.store(out + places, state[2] / state[1][:, None])


def attend(q: Tensor, k: Tensor, v: Tensor, window: int, cap: float) -> Tensor:
    out = torch.empty_like(q)
    batch, heads, length, size = q.shape
    attention[lambda own: (length // own["ROWS"], batch * heads)](
        q, k, v, out, length, size**-0.5, window, cap
    )
    return out
