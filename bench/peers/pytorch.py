"""PyTorch on the first GPU. It speaks as `serve` in workload.hpp does, and times as that does."""

import sys
import time
from collections.abc import Callable
from functools import partial

import torch

OPERATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "gelu": torch.nn.functional.gelu,
    "sum": torch.sum,
    "softmax": lambda x: torch.softmax(x, dim=-1),
    "matmul16": lambda x: x[0] @ x[1],  # cuBLAS
}


def checked_input(name: str, rows: int, columns: int) -> torch.Tensor:
    if name == "matmul16":
        x = torch.empty(2, rows, columns, device="cuda", dtype=torch.bfloat16).uniform_(-1, 1)
        relative, absolute = 2**-8, 1e-6 * rows
    else:
        x = torch.empty(rows, columns, device="cuda").uniform_(0 if name == "sum" else -4, 4)
        relative, absolute = 1e-5, 2e-6 if name == "gelu" else 0.0
    operation = OPERATIONS[name]
    torch.testing.assert_close(
        operation(x).double(), operation(x.double()), rtol=relative, atol=absolute
    )
    return x


def microseconds_each(run: Callable[[], object]) -> float:
    def each_of(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            run()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e6 / count

    return each_of(max(1, min(int(30000 / each_of(1)), 1000)))


def main() -> None:
    torch.cuda.init()
    print(f"PyTorch {torch.__version__}", flush=True)
    inputs: dict[str, torch.Tensor] = {}
    for line in sys.stdin:
        name, rows, columns = line.split()
        if name not in inputs:
            inputs = {name: checked_input(name, int(rows), int(columns))}
        print(microseconds_each(partial(OPERATIONS[name], inputs[name])), "", flush=True)


if __name__ == "__main__":
    main()
