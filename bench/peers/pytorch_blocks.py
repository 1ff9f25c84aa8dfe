"""pytorch_blocks.py cuda|sm_80|cpu: the fastest of PyTorch's and Triton's ways for the examples on blocks.

With sm_80, it takes only the ways that do not use `wgmma`. It speaks as `serve` in workload.hpp does.
"""

import os
import statistics
import sys
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from pytorch import microseconds_each
from pytorch_library import TYPES, Operation
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

MODE = sys.argv[1]
SCORE_CAP = 30.0
SCALE_GROUP = 128


def biased_matmul(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(torch.addmm(bias, a, b), approximate="tanh")


def swiglu(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(x @ gate.T) * (x @ up.T)


def quantized_matmul(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    shifts = torch.arange(28, -4, -4, dtype=torch.int32, device=x.device)
    high = torch.bitwise_left_shift(packed[..., None], shifts)
    values = torch.bitwise_right_shift(high, 28).view(*scales.shape, SCALE_GROUP)
    return x @ (values * scales[..., None]).flatten(1).T


def windowed_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    places = torch.arange(q.shape[2])
    age = places[:, None] - places
    scores = SCORE_CAP * torch.tanh(q @ k.mT * (q.shape[3] ** -0.5 / SCORE_CAP))
    return scores.masked_fill((age < 0) | (age >= q.shape[2] // 4), -torch.inf).softmax(-1) @ v


def flash_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    fastest = SDPBackend.CUDNN_ATTENTION if MODE == "cuda" else SDPBackend.FLASH_ATTENTION
    with sdpa_kernel(SDPBackend.MATH if q.dtype == torch.float64 else fastest):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)


EAGER: dict[str, Operation] = {
    way.__name__: way
    for way in (biased_matmul, swiglu, quantized_matmul, windowed_attention, flash_attention)
}


def inputs_for(name: str, kind: torch.dtype, sizes: list[int]) -> list[Tensor]:
    def random(shape: list[int], limit: float) -> Tensor:
        return torch.empty(shape).uniform_(-limit, limit).to(kind)

    if name.endswith("attention"):
        return [random(sizes, 2), random(sizes, 2), random(sizes, 1)]
    m, n, k = sizes
    x, small = random([m, k], 1), 3 / k**0.5
    if name == "biased_matmul":
        return [x, random([k, n], small), random([n], 1)]
    if name == "swiglu":
        return [x, random([n, k], small), random([n, k], small)]
    packed = torch.randint(-(2**31), 2**31, [n, k // 8]).to(torch.int32)
    return [x, packed, random([n, k // SCALE_GROUP], small)]


def by_flex_attention(length: int) -> Operation:
    mask = create_block_mask(
        lambda _b, _h, i, j: (i >= j) & (i - j < length // 4),
        None,
        None,
        length,
        length,
        device=torch.get_default_device(),
    )
    compiled = torch.compile(flex_attention, dynamic=False)
    return lambda q, k, v: compiled(
        q, k, v, lambda score, *_: SCORE_CAP * torch.tanh(score / SCORE_CAP), mask
    )


def ways_for(name: str, sizes: list[int]) -> dict[str, Operation]:
    if name == "flash_attention":
        library = {"cuda": "cuDNN", "sm_80": "FlashAttention-2", "cpu": "eager"}[MODE]
        return {library: flash_attention}
    ways: dict[str, Operation] = {}
    if MODE == "cpu":
        ways["eager"] = EAGER[name]
    else:
        import triton_kernels

        ways["Triton"] = (
            partial(triton_kernels.attend, window=sizes[2] // 4, cap=SCORE_CAP)
            if name == "windowed_attention"
            else partial(triton_kernels.multiply, name)
        )
    if MODE == "sm_80":
        return ways
    if name == "windowed_attention":
        ways["FlexAttention"] = by_flex_attention(sizes[2])
    elif name != "biased_matmul":
        ways["torch.compile"] = torch.compile(EAGER[name], dynamic=False)
    elif MODE == "cuda":
        ways["cuBLAS"] = lambda a, b, bias: torch._addmm_activation(bias, a, b, use_gelu=True)
    return ways


def check(name: str, result: Tensor, inputs: list[Tensor]) -> None:
    if name.endswith("attention"):  # all the scores in f64 would not fit
        result, inputs = result[:1, :2], [x[:1, :2] for x in inputs]
    exact = EAGER[name](*(x.double() if x.is_floating_point() else x for x in inputs))
    tolerance = max(4 * torch.finfo(result.dtype).eps, 1e-4) * exact.abs().max().item()
    torch.testing.assert_close(result.double(), exact, rtol=0, atol=tolerance)


def fastest_for(name: str, kind: str, *words: str) -> Callable[[], str]:
    sizes = [int(word) for word in words]
    inputs = inputs_for(name, TYPES[kind], sizes)
    runs = {way: partial(operation, *inputs) for way, operation in ways_for(name, sizes).items()}
    for run in runs.values():
        check(name, run(), inputs)
    # They take turns, since a card slows down as it reaches its power limit.
    rounds = [{way: microseconds_each(run) for way, run in runs.items()} for _ in range(5)]
    times = {way: statistics.mean(each[way] for each in rounds) for way in runs}
    best = min(times, key=times.__getitem__)
    others = "".join(f"; {way} {time:.0f}" for way, time in times.items() if way != best)
    return lambda: f"{microseconds_each(runs[best])} {best}{others}"


def main() -> None:
    if MODE == "sm_80":
        os.environ["DISABLE_MMA_V3"] = "1"
    torch.set_default_device("cpu" if MODE == "cpu" else "cuda")
    torch.set_grad_enabled(False)
    torch.empty(1)  # which fails without that device
    print(f"PyTorch {torch.__version__}", flush=True)
    timers: dict[str, Callable[[], str]] = {}
    for line in sys.stdin:
        if line not in timers:
            timers = {line: fastest_for(*line.split())}
        print(timers[line](), flush=True)


if __name__ == "__main__":
    main()
