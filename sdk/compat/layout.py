#!/usr/bin/env python3
"""layout.py INCLUDE_FOLDER COMPILER FLAG...: prints what a built plugin relies on, a fact a line."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

# A later minor version has these higher.
VERSIONS = {"CUBIST_ABI_MINOR", "CUBIST_IR_VERSION"}


def field_names(body: str) -> Iterator[str]:
    for declaration in body.split(";")[:-1]:
        if call := re.search(r"\(\*(\w+)\)", declaration):
            yield call[1]
        else:
            yield from re.findall(r"(\w+)(?:\[\d+\])?\s*(?:,|$)", declaration)


def facts(source: str) -> Iterator[tuple[str, str]]:
    """Each with the C expression that gives its number."""
    for name in re.findall(r"#define (CUBIST_\w+) (?:\d+|UINT64_MAX)\n", source):
        if name not in VERSIONS:
            yield name, name
    for body in re.findall(r"enum cubist_\w+ \{(.*?)\}", source, re.DOTALL):
        for name in re.findall(r"(CUBIST_\w+) =", body):
            yield name, name
    for name, body in re.findall(r"typedef struct (cubist_\w+) \{(.*?)\}", source, re.DOTALL):
        fields = list(field_names(body))
        if fields[0] != "size":  # else it may grow
            yield f"{name} bytes", f"sizeof({name})"
        for field in fields:
            yield f"{name}.{field} at", f"offsetof({name}, {field})"
            yield f"{name}.{field} bytes", f"sizeof((({name}*)0)->{field})"


def main() -> None:
    folder, *compiler = sys.argv[1:]
    headers = sorted(Path(folder).glob("cubist/abi/**/*.h"))
    includes = "".join(f'#include "{header.resolve()}"\n' for header in headers)
    source = subprocess.check_output([*compiler, "-E", "-P", "-dD", "-"], input=includes, text=True)
    prints = "".join(
        f'printf("{label} %llu\\n", (unsigned long long)({number}));\n'
        for label, number in facts(source)
    )
    program = f"{includes}#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    with tempfile.TemporaryDirectory() as work:
        subprocess.run([*compiler, "-", "-o", f"{work}/layout"], input=program.encode(), check=True)
        subprocess.run([f"{work}/layout"], check=True)

    for name, text in re.findall(r'#define (CUBIST_EXT_\w+) (".*")', source):
        print(name, text)
    for table, body in re.findall(r"typedef struct (cubist_\w+) \{(.*?)\}", source, re.DOTALL):
        for result, name, parameters in re.findall(r"([^;]*)\(\*(\w+)\)\((.*?)\)", body, re.DOTALL):
            kinds = (" ".join(one.split()[:-1]) for one in parameters.split(","))
            print(f"{table}.{name} takes {', '.join(kinds)} and gives {' '.join(result.split())}")
    scalars = (Path(folder) / "cubist/abi/scalars.def").read_text()
    for row in re.findall(r"\nCUBIST_SCALAR\((.*)\)", scalars):
        print("the scalar", *row.split())
    rows = re.findall(
        r'\nCUBIST_OP\(\d+, (\w+), \w+, (".*?"), (\w+), (".*?"), \w+, (\w+),',
        (Path(folder) / "cubist/abi/ops.def").read_text(),
    )
    for name, signature, types, attributes, _ in rows:
        print(f"CUBIST_OP_{name} is {signature} on {types} with {attributes}")
    for required in ("BASE", "PLANES"):
        print(f"the set {required} is", *(row[0] for row in rows if row[-1] == required))


if __name__ == "__main__":
    main()
