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


def chain(step: str, roots: str = "", in_loop: bool = False) -> Callable[[int], str]:
    """The step makes %l{i} from %x{i}. In it, {at} stands for the buffer."""

    def text(ops: int) -> str:
        count = ops // (step.count("\n") + 2)
        steps = [step.format(i=i, at=BUFFER) + mixed(i, f"%l{i}") for i in range(count)]
        start = "%zero: u32 = constant 0\n%one: u32 = constant 1\n%n: u32 = argument offset=0\n"
        steps[0] = start + ("loop {\n" if in_loop else "") + steps[0]
        return kernel(steps, roots) + ("}\n" if in_loop else "")

    return text


LOOP = """%l{i}: u32 = loop %zero, %zero (%sum{i}: u32, %k{i}: u32) {{
%c{i}: bool = le %n, %k{i}
break_if %c{i}, %sum{i}
%more{i}: u32 = add %sum{i}, %x{i}
%next{i}: u32 = add %k{i}, %one
yield %more{i}, %next{i}
}}
"""
EXIT = """%c{i}: bool = eq %x{i}, %unit
terminate_if %c{i}
%l{i}: u32 = add %x{i}, %one
"""
BREAK = """%c{i}: bool = eq %x{i}, %unit
if %c{i} {{
store %one, %x{i} {at}
break_if %c{i}
}}
%l{i}: u32 = add %x{i}, %one
"""
BARRIER = """store %unit, %x{i} root=1 stride=4 align=4
sync_cube
%l{i}: u32 = load %one root=1 stride=4 align=4
"""
MATH = """%f{i}: f32 = convert %x{i}
%e{i}: f32 = exp %f{i}
%l{i}: u32 = bitcast %e{i}
"""


def ring(ops: int) -> str:
    """One loop, in which each variable takes the value of the next."""
    count = ops // 2
    move = "%g{0}: u32 = get variable={1}\nset %g{0} variable={0}\n"
    loop = (
        "loop {\n%first: u32 = get variable=0\n%done: bool = lt %unit, %first\nbreak_if %done\n"
        + "".join(move.format(i, i + 1) for i in range(count))
        + f"set %x0 variable={count}\n}}\n%x1: u32 = get variable=0\n"
    )
    return kernel([loop], "".join(f"variable {i}: u32\n" for i in range(count + 1)))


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
    ("ops with loops", chain(LOOP), 10_000),
    ("ops with exits", chain(EXIT), 10_000),
    ("ops with breaks", chain(BREAK, in_loop=True), 10_000),
    ("ops with barriers", chain(BARRIER, "root 1: shared size=256 align=4\n"), 10_000),
    ("ops on variables", ring, 10_000),
    ("ops of arithmetic", arithmetic, 1_000),
    ("ops with branches", branches, 300),
    ("ops with breaks", chain(BREAK, in_loop=True), 300),
    ("ops with math", chain(MATH), 100),
    ("nested branches", nesting, 25),
    ("arguments", arguments, 25),
    ("shared arrays", arrays("shared"), 25),
    ("local arrays", arrays("local"), 25),
]


def cost(cubist: str, target: str, text: str, rules: int = 1) -> tuple[float, int]:
    """In seconds of processor time, and in MiB."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "large.ir").write_text(text)
        Path(folder, "cubist.json").write_text(json.dumps({"devices": [{"type": "cpu"}] * rules}))
        command = [cubist, "compile", "large.ir", "--target", target]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        sys.exit(f"{target} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def report(label: str, costs: list[tuple[float, int]]) -> None:
    columns = "".join(f"{seconds:9.3f} s{memory:6} MiB" for seconds, memory in costs)
    print(f"{label:42}{columns}{costs[1][0] / costs[0][0]:7.1f} times", flush=True)


def main() -> None:
    cubist = os.path.abspath(sys.argv[1])
    for target in sys.argv[2:] or ["cuda:sm_90", "vulkan:full32", "cpu:avx2"]:
        for name, make, size in KERNELS:
            texts = [make(size * times) for times in (1, 10)]
            rounds = [[cost(cubist, target, text) for text in texts] for _ in range(3)]
            costs = [sorted(column)[1] for column in zip(*rounds)]
            report(f"{target:14}{size:7} {name}", costs)
    costs = [cost(cubist, target, arithmetic(2), rules) for rules in (100, 1_000)]
    report(f"{'':14}{100:7} rules in a config", costs)


if __name__ == "__main__":
    main()
