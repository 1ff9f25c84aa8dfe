"""pytorch_library.py cuda|cpu: PyTorch's side of the kernel library's jobs.

It speaks as `serve` in workload.hpp does. library.cpp says what each job's sizes are.
"""

import sys
from collections.abc import Callable

import torch
import torch.nn.functional as F
from pytorch import microseconds_each
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "e4m3": torch.float8_e4m3fn,
}
GRAPH_CALLS = 20
SMALL_ELEMENTS = 1 << 22
# For these torch.compile writes kernels of its own. For the rest it calls what eager PyTorch does.
COMPILED = (
    "gelu",
    "add",
    "transpose",
    "sum",
    "argmax",
    "softmax",
    "layer_norm",
    "rms_norm",
    "scan",
)

Operation = Callable[..., Tensor]

ON_ONE_TENSOR: dict[str, Operation] = {
    "copy": torch.clone,
    "gelu": F.gelu,
    "transpose": lambda x: x.T.contiguous(),
    "sum": torch.sum,
    "sum_rows": lambda x: x.sum(1),
    "sum_columns": lambda x: x.sum(0),
    "argmax_rows": lambda x: x.argmax(1),
    "argmax_columns": lambda x: x.argmax(0),
    "softmax": lambda x: x.softmax(1),
    "scan": lambda x: x.cumsum(0),
    "sort": lambda x: x.sort().values,
}


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    is_exact = q.dtype == torch.float64
    with sdpa_kernel(SDPBackend.MATH if is_exact else SDPBackend.CUDNN_ATTENTION):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal)


def work_for(name: str, kind: torch.dtype, sizes: list[int]) -> tuple[Operation, list[Tensor]]:
    def random(shape: list[int], low: float = -1, high: float = 1) -> Tensor:
        return torch.empty(shape).uniform_(low, high).to(kind)

    if name in ON_ONE_TENSOR:
        adds = name.startswith(("sum", "scan", "argmax"))
        return ON_ONE_TENSOR[name], [random(sizes, 0 if adds else -4, 4)]
    row = sizes[-1:]
    if name == "add":
        return torch.add, [random(sizes, -4, 4), random(row)]
    if name == "rms_norm":
        return lambda x, w: F.rms_norm(x, row, w, 1e-5), [random(sizes, -4, 4), random(row)]
    if name == "layer_norm":
        inputs = [random(sizes, -4, 4), random(row), random(row)]
        return lambda x, w, b: F.layer_norm(x, row, w, b), inputs
    if name.endswith("attention"):
        inputs = [random(sizes, -2, 2), random(sizes, -2, 2), random(sizes)]
        return lambda q, k, v: attention(q, k, v, name.startswith("causal")), inputs
    if name == "conv2d":
        count, side, channels = sizes
        shapes = [count, side, side, channels], [channels, 3, 3, channels]
        inputs = [random(shape).permute(0, 3, 1, 2) for shape in shapes]
        return lambda x, w: F.conv2d(x, w, padding=1), inputs

    m, n, k = sizes
    one = torch.ones(())

    def product(a: Tensor, b: Tensor) -> Tensor:
        if a.element_size() > 1:
            return a @ b
        return torch._scaled_mm(a, b, one, one, out_dtype=torch.bfloat16)

    return product, [random([m, k]), random([n, k]).T if name == "linear" else random([k, n])]


def check(name: str, result: Tensor, operation: Operation, inputs: list[Tensor]) -> None:
    if name.endswith("attention"):  # all the scores in f64 would not fit
        result, inputs = result[:1, :2], [x[:1, :2] for x in inputs]
    exact = operation(*(x.double() for x in inputs))
    if result.is_floating_point():
        tolerance = max(4 * torch.finfo(result.dtype).eps, 1e-4) * exact.abs().max().item()
        torch.testing.assert_close(result.double(), exact, rtol=0, atol=tolerance)
    else:
        torch.testing.assert_close(result, exact)


def is_replayed(name: str, inputs: list[Tensor]) -> bool:
    return inputs[0].is_cuda and (name == "linear" or inputs[0].numel() < SMALL_ELEMENTS)


def timer_of(name: str, operation: Operation, inputs: list[Tensor]) -> Callable[[], float]:
    def run() -> Tensor:
        return operation(*inputs)

    if not is_replayed(name, inputs):
        return lambda: microseconds_each(run)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(GRAPH_CALLS):
            run()

    def replay() -> list[Tensor]:
        graph.replay()
        return inputs  # which must outlive the graph

    return lambda: microseconds_each(replay) / GRAPH_CALLS


def fastest_for(name: str, kind: str, *sizes: str) -> Callable[[], str]:
    eager, inputs = work_for(name, TYPES[kind], [int(size) for size in sizes])
    ways = {"eager": eager}
    if name.startswith(COMPILED):
        torch.compiler.reset()
        ways["compiled"] = torch.compile(lambda *tensors: eager(*tensors), dynamic=False)
    timers = {}
    for way, operation in ways.items():
        check(name, operation(*inputs), eager, inputs)
        timers[way] = timer_of(name, operation, inputs)
    best = min(timers, key=lambda way: min(timers[way]() for _ in range(3)))
    choice = f"{best}, graph" if is_replayed(name, inputs) else best
    return lambda: f"{timers[best]()} {choice}"


def main() -> None:
    torch.set_default_device(sys.argv[1])
    torch.empty(1)  # which fails without that device
    torch.backends.cudnn.benchmark = True
    print(f"PyTorch {torch.__version__}", flush=True)
    timers: dict[str, Callable[[], str]] = {}
    for line in sys.stdin:
        if line not in timers:
            timers.clear()
            torch.cuda.empty_cache()
            timers[line] = fastest_for(*line.split())
        print(timers[line](), flush=True)


if __name__ == "__main__":
    main()
