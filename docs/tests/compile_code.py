#!/usr/bin/env python3
"""compile_code.py COMPILER LIBRARY_FOLDER FLAG...: compiles the C++ in the manual.

A page's blocks make one file, which is also run if it has a `main`. Two kinds of comment, which
readers do not see, supply what a block leaves out:

    <!-- declare CODE -->       stands in the file as it is
    <!-- given PARAMETERS -->   makes the next block the body of a function
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PIECE = re.compile(
    r"^<!-- declare (?P<declared>[^\n]*) -->$"
    r"|^(?:<!-- given (?P<given>[^\n]*) -->\n)?```cpp\n(?P<block>.*?)^```",
    re.MULTILINE | re.DOTALL,
)
INCLUDE = re.compile(r"^#include <cubist/.*", re.MULTILINE)
START = """#include <cubist/blocks.hpp>
#include <cubist/kernel.hpp>
#include <cubist/kernels.hpp>
using namespace cubist;
"""


def code_of(page: Path) -> str:
    text, code = page.read_text(encoding="utf-8"), ""
    for number, piece in enumerate(PIECE.finditer(text)):
        kind = "declared" if piece["declared"] else "block"
        line = text.count("\n", 0, piece.start(kind)) + 1
        own = f'#line {line} "{page}"\n{piece[kind]}\n'
        code += f"void block{number}({piece['given']}) {{\n{own}}}\n" if piece["given"] else own
    return code


def main() -> None:
    compiler, libraries, *flags = sys.argv[1:]
    root = Path(__file__).resolve().parents[2]
    pages = {page: code_of(page) for page in [root / "README.md", *sorted(root.glob("docs/*.md"))]}
    programs = [code for code in pages.values() if "int main(" in code]
    rest = "".join(
        f"namespace page_{page.stem.replace('-', '_')} {{\n{INCLUDE.sub('', code)}}}\n"
        for page, code in pages.items()
        if code not in programs
    )

    def build(code: str, *more: str) -> None:
        command = [compiler, "-std=c++20", *flags, "-xc++", "-", *more]
        subprocess.run(command, input=code.encode(), check=True)

    build(START + rest, "-fsyntax-only")
    linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lcubist-kernels", "-lcubist"]
    with tempfile.TemporaryDirectory() as folder:
        for program in programs:
            build(program, "-o", f"{folder}/program", *linking)
            subprocess.run(f"{folder}/program", check=True)
    if not programs or "#line" not in rest:
        sys.exit("no code was found")


if __name__ == "__main__":
    main()
