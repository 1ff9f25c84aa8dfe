"""Makes the API reference: a Markdown page for each public header, and an index.

Doxygen says what each header declares, where, and whether it is public. The text of a declaration
and of its comment is then quoted from the header, so it reads just as it was written.
"""

import logging
import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
log = logging.getLogger("mkdocs.api")

# The start of a header's path decides its topic.
TOPICS = {
    "Runtime": (
        "core/runtime/",
        "`<cubist/cubist.hpp>` includes all of these but `dlpack.hpp` and `kernel.hpp`. "
        "The namespace is `cubist`.",
    ),
    "Types and errors": ("core/ir/", "Host code and kernels share these, in namespace `cubist`."),
    "Kernel language": (
        "core/lang/",
        "Include `<cubist/cubist.hpp>`, which brings `cubist::lang` into `cubist`.",
    ),
    "Kernel library": (
        "kernels/",
        "Include `<cubist/kernels.hpp>`. The namespace is `cubist::kernels`.",
    ),
    "Plugin ABI": ("sdk/include/cubist/abi/", "The C11 interface that a plugin implements."),
    "Plugin helpers": ("sdk/", "Optional C++ for plugins, in `cubist::sdk` and `cubist::spirv`."),
}

PRIVATE_NAME = re.compile(r"detail::|^std::|^CUBIST_(DETAIL_|OP$|SCALAR$)")
# What is public only so that Cubist's own templates can use it.
PLUMBING = re.compile(
    r"detail::(Handle|\w*Bytes|\w+Data|StoragePointer|ViewMaker)\b|runtime::|friend (class|struct)"
)
WHERE = re.compile(r"(,\s*)?Where \w+ = Where::current\(\)")
COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
COMMENT_LINE = re.compile(r"\s*(//|/\*|\*)")
COMMENT_MARKS = re.compile(r"^\s*(///?|/\*|\*(?!/)) ?|\s*\*/$")


@dataclass
class Declaration:
    name: str
    kind: str
    header: str
    line: int
    members: list["Declaration"] = field(default_factory=list)
    bases: list[str] = field(default_factory=list)

    def first_line(self) -> int:
        """The index of its first line, which may be a `template` line above its name."""
        lines, first = lines_of(self.header), self.line - 1
        while not re.search(r"^\s*($|#|//)|([;{}:]|\*/)\s*(//.*)?$", lines[first - 1]):
            first -= 1
        return first

    def comment(self) -> str:
        """A `//` comment is a note for Cubist's maintainers, and is left out."""
        lines, end = lines_of(self.header), self.first_line()
        first = end
        while COMMENT_LINE.match(lines[first - 1]):
            first -= 1
        return prose([line for line in lines[first:end] if not re.match(r"\s*//(?!/)", line)])

    def is_shown_whole(self) -> bool:
        is_plain_data = all(member.kind == "variable" for member in self.members)
        return self.kind == "enum" or (self.kind == "struct" and is_plain_data)

    def is_for_users(self) -> bool:
        line, next_line = lines_of(self.header)[self.line - 1 : self.line + 1]
        is_end_of_struct = line.startswith("}")  # the typedef around a C struct
        only_refuses = "static_assert(detail::never" in next_line
        if PRIVATE_NAME.search(self.name) or is_end_of_struct or only_refuses:
            return False
        if self.code().endswith(("= default;", "= delete;")) and not self.comment():
            return False
        return self.is_shown_whole() or not PLUMBING.search(self.code())

    def code(self) -> str:
        """Its source, without the body of a function or of a class."""
        text = "\n".join(lines_of(self.header)[self.first_line() :])
        if self.kind == "define":
            return re.sub(r"(?<=\S\)) .*", "", text.partition("\n")[0])
        has_body = self.kind in ("function", "friend", "class", "struct")
        stops = ("{", " : ") if has_body and not self.is_shown_whole() else ()
        bare, depth = COMMENT.sub(lambda comment: " " * len(comment[0]), text), 0
        for at, letter in enumerate(bare):
            if depth == 0 and bare.startswith(stops, at):
                text = text[:at].rstrip() + ";"
                break
            if depth == 0 and letter == ";":
                text = text[:at] + text[at:].partition("\n")[0]
                break
            depth += (letter in "({") - (letter in ")}")
        text = re.sub(r"\s*-> decltype\(.*\);", ";", WHERE.sub("", text))
        return re.sub(r"\binline ", "", textwrap.dedent(text))


@cache
def lines_of(header: str) -> list[str]:
    return (ROOT / header).read_text(encoding="utf-8").split("\n")


def prose(comment: list[str]) -> str:
    """A comment's lines as Markdown."""
    text = "\n".join(COMMENT_MARKS.sub("", line) for line in comment).strip()
    text = re.sub(r"(?m)^([^ \n-].*\n)(?= ?- )", r"\1\n", text)  # a list needs a blank line
    text = re.sub(r"(?m)^  (?!-)", "    ", text)  # an indented paragraph is preformatted
    text = re.sub(r"(?<![`/])docs/\w+\.md", r"[\g<0>](@ROOT@\g<0>)", text)
    return re.sub(r"(?m)^    .*|`[^`]*`|<", lambda s: "&lt;" if s[0] == "<" else s[0], text)


def read_declarations() -> dict[str, list[Declaration]]:
    """What each header declares at the top level."""

    def read(node: ElementTree.Element, name: str) -> Declaration:
        (place,) = node.findall("location")
        header, line = (place.get(f"decl{key}", place.attrib[key]) for key in ("file", "line"))
        return Declaration(name, node.attrib["kind"], header, int(line))

    found: dict[str, Declaration] = {}
    for file in sorted(ROOT.glob("build/doxygen/xml/*.xml")):
        for scope in ElementTree.parse(file).iter("compounddef"):
            scope_name, kind = scope.findtext("compoundname", ""), scope.get("kind")
            members = {
                node.attrib["id"]: read(node, node.findtext("name", ""))
                for node in scope.iter("memberdef")
                if node.get("prot") == "public"
            }
            if kind in ("file", "namespace"):
                for member in members.values():
                    member.name = f"{scope_name}::" * (kind == "namespace") + member.name
                found = members | found if kind == "file" else found | members
            elif kind in ("class", "struct", "concept") and scope.get("prot") != "private":
                own = found[scope_name] = read(scope, scope_name)
                # Later versions of Doxygen give a specialisation its primary's members too.
                own.members = sorted(
                    (m for m in members.values() if m.header == own.header and m.line >= own.line),
                    key=lambda member: member.line,
                )
                named = scope.findall("basecompoundref[@prot='public']")
                own.bases = [re.sub(r".*::|<.*", "", base.text or "") for base in named]

    headers = defaultdict(list)
    for one in sorted(found.values(), key=lambda one: (one.header, one.line)):
        headers[one.header].append(one)
    for declarations in headers.values():
        # Users know what a class inherits from a `detail` base as its own members.
        bases = {one.name.rpartition("detail::")[2]: one for one in declarations}
        for one in declarations:
            one.members += [m for base in one.bases if base in bases for m in bases[base].members]
    return headers


def by_name(declarations: list[Declaration]) -> dict[str, list[Declaration]]:
    """Gathers the overloads of each name that is for users."""
    groups = defaultdict(list)
    for one in declarations:
        if one.is_for_users():
            name = re.sub(r"^cubist::((lang|kernels|sdk|spirv)::)?", "", one.name)
            groups[name if "operator" in name else re.sub("<.*", "", name)].append(one)
    return groups


def anchor(name: str) -> str:
    return re.sub(r"[^\w-]", lambda sign: f"-{ord(sign[0]):x}", name.replace("::", "-"))


def section(name: str, overloads: list[Declaration], level: str = "##") -> str:
    """An overload without a comment joins the one before it."""
    parts: list[tuple[list[str], str]] = []
    for one in overloads:
        if one.comment() or not parts:
            parts.append(([], one.comment()))
        if not any(one.code() in block for block, _ in parts):
            parts[-1][0].append(one.code())
    label = name.rpartition("::")[2].replace('"', "")
    text = f'{level} `{name}` {{ id="{anchor(name)}" data-toc-label="{label}" }}\n\n'
    for block, comment in parts:
        gap = "\n\n" if any("\n" in one for one in block) else "\n"
        code = f"```cpp\n{gap.join(block)}\n```" if block else ""
        is_long = overloads[0].is_shown_whole()
        text += f"{comment}\n\n{code}\n\n" if is_long else f"{code}\n\n{comment}\n\n"
    members = [m for one in overloads if not one.is_shown_whole() for m in one.members]
    for member, its_overloads in by_name(members).items():
        text += section(f"{name}::{member}", its_overloads, "###")
    return text


def check_complete(header: str, declarations: list[Declaration]) -> None:
    """Warns, and so fails the build, if Doxygen has lost a declaration that has a comment."""
    known = {each.first_line() for one in declarations for each in (one, *one.members)}
    lines, is_public = lines_of(header), True
    for number, line in enumerate(lines):
        if re.match(r"\s*(private:|protected:|class |namespace .*detail)", line):
            is_public = False
        elif re.match(r" public:|};|}  // namespace", line):
            is_public = True
        follows_comment = re.match(" {0,2}///", lines[number - 1]) and not COMMENT_LINE.match(line)
        is_enumerator = re.match(r"\s*\w+( = .*)?,", line)
        if is_public and follows_comment and not is_enumerator and number not in known:
            log.warning("%s:%d: Doxygen did not find this declaration", header, number + 1)


def generate() -> tuple[dict[str, str], list[object]]:
    """Returns the text of each page by its path, and the navigation."""
    pages, rows, navigation = {}, defaultdict(list), defaultdict(list)
    headers = read_declarations()
    for header in sorted(headers, key=lambda name: ("/ext/" in name, Path(name).name)):
        declarations = headers[header]
        check_complete(header, declarations)
        if not (groups := by_name(declarations)):
            continue
        path, lines = header.partition("include/cubist/")[2], lines_of(header)
        uri, root = f"api/{path}.md", "../" * (1 + path.count("/"))
        opening = lines[: next(n for n, line in enumerate(lines) if line.startswith("#"))]
        text = f"# `<cubist/{path}>`\n\n{prose(opening)}\n\n[Show the header]({root}{header})\n\n"
        text += "".join(section(name, overloads) for name, overloads in groups.items())
        pages[uri] = text.replace("@ROOT@", root)

        topic = next(topic for topic, (start, _) in TOPICS.items() if header.startswith(start))
        title = path.partition("/")[2] or path
        names = [f"[`{name}`]({path}.md#{anchor(name)})" for name in groups if "::" not in name]
        rows[topic].append(f"| [{title}]({path}.md) | {', '.join(names)} |\n")
        navigation[topic].append({title: uri})

    index = (ROOT / "docs/site/api.md").read_text(encoding="utf-8")
    for topic, (_, note) in TOPICS.items():
        index += f"\n## {topic}\n\n{note}\n\n| Header | What it declares |\n|---|---|\n"
        index += "".join(rows[topic])
    pages["api/README.md"] = index
    return pages, [{"Index": "api/README.md"}, *({topic: navigation[topic]} for topic in TOPICS)]
