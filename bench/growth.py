#!/usr/bin/env python3
"""growth.py CUBIST [TARGET...]: what `cubist compile` costs at a usual size, and at ten times that."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

BUFFER = "root=0 stride=4 align=4"


def kernel(steps: list[str], roots: str = "", arguments: int = 48) -> str:
    """Step i makes the u32 %x{i + 1}."""
    return (
        f'cubist-ir 1\nkernel "large" cube=64 arguments={arguments}\n'
        f"root 0: global align=4 offset=32\n{roots}{{\n"
        f"%unit: u32 = unit_id\n%x0: u32 = load %unit {BUFFER}\n"
        + "".join(steps)
        + f"store %unit, %x{len(steps)} {BUFFER}\n}}\n"
    )


def mixed(i: int, other: str) -> str:
    return f"%m{i}: u32 = mul %x{i}, {other}\n%x{i + 1}: u32 = xor %m{i}, %x{i // 2}\n"


def arithmetic(ops: int) -> str:
    return kernel([mixed(i, f"%x{i}") for i in range(ops // 2)])


def accesses(ops: int) -> str:
    step = "%l{0}: u32 = load %x{0} {1}\nstore %l{0}, %unit {1}\n"
    return kernel([step.format(i, BUFFER) + mixed(i, f"%l{i}") for i in range(ops // 4)])


def branches(ops: int) -> str:
    step = "%c{0}: bool = lt %x{0}, %unit\nif %c{0} {{\nstore %x{0}, %unit {1}\n}}\n"
    return kernel([step.format(i, BUFFER) + mixed(i, f"%x{i}") for i in range(ops // 5)])


def nesting(depth: int) -> str:
    step = "%c{0}: bool = lt %x{0}, %unit\nif %c{0} {{\nstore %x{0}, %unit {1}\n"
    steps = [step.format(i, BUFFER) + mixed(i, f"%x{i}") for i in range(depth)]
    return kernel(steps) + "}\n" * depth


def arguments(count: int) -> str:
    step = "%a{0}: u32 = argument offset={1}\n"
    steps = [step.format(i, 48 + 4 * i) + mixed(i, f"%a{i}") for i in range(count)]
    return kernel(steps, arguments=48 + 4 * count)


def arrays(space: str) -> Callable[[int], str]:
    step = (
        "store %unit, %x{0} root={1} stride=4 align=4\n%l{0}: u32 = load %x{0} root={1} align=4\n"
    )

    def text(count: int) -> str:
        roots = "".join(f"root {i + 1}: {space} size=64 align=4\n" for i in range(count))
        return kernel([step.format(i, i + 1) + mixed(i, f"%l{i}") for i in range(count)], roots)

    return text


KERNELS: list[tuple[str, Callable[[int], str], int]] = [
    ("ops of arithmetic", arithmetic, 10_000),
    ("ops with accesses", accesses, 10_000),
    ("ops with branches", branches, 10_000),
    ("nested blocks", nesting, 25),
    ("arguments", arguments, 25),
    ("shared arrays", arrays("shared"), 25),
    ("local arrays", arrays("local"), 25),
]


def cost(cubist: str, target: str, text: str, rules: int = 1) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "large.ir").write_text(text)
        Path(folder, "cubist.json").write_text(json.dumps({"devices": [{"type": "cpu"}] * rules}))
        command = [cubist, "compile", "large.ir", "--target", target]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        sys.exit(f"{target} failed")
    return f"{usage.ru_utime + usage.ru_stime:8.3f} s{usage.ru_maxrss >> 10:6} MiB"


def main() -> None:
    cubist = os.path.abspath(sys.argv[1])
    for target in sys.argv[2:] or ["cuda:sm_90", "vulkan:full32", "cpu:avx2"]:
        for name, make, size in KERNELS:
            costs = [cost(cubist, target, make(size * times)) for times in (1, 10)]
            print(f"{target:14}{size:7} {name:20}", *costs, flush=True)
    costs = [cost(cubist, target, arithmetic(2), rules) for rules in (100, 1_000)]
    print(f"{'':14}{100:7} {'rules in a config':20}", *costs)


if __name__ == "__main__":
    main()
