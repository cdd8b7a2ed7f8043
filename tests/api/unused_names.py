#!/usr/bin/env python3
"""Lists each public name that the manual shows and the program in this folder does not use.

Usage: unused_names.py CLANG [FLAG...]
"""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]

SCOPES = {"NamespaceDecl", "CXXRecordDecl", "EnumDecl", "ClassTemplateSpecializationDecl"}
SCOPES |= {"ClassTemplatePartialSpecializationDecl"}
TEMPLATES = {"ClassTemplateDecl", "FunctionTemplateDecl", "VarTemplateDecl", "FriendDecl"}
NAMES = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl", "FieldDecl"}
NAMES |= {"VarDecl", "VarTemplateSpecializationDecl", "EnumConstantDecl", "TypeAliasDecl"}


def declarations(node: Node, scope: str = "") -> Iterator[tuple[str, Node]]:
    """The public names, with those of templates' instances."""
    name = node.get("name", "")
    if name in ("internal", "api") or node.get("isImplicit") or node.get("explicitlyDeleted"):
        return
    if node.get("kind") in NAMES and not node.get("explicitlyDefaulted"):
        yield scope + (name.split("<")[0] if name[0].isupper() else name), node
    elif node.get("kind") in SCOPES | TEMPLATES:
        inner = scope if node["kind"] in TEMPLATES else f"{scope}{name}::"
        is_private = node.get("tagUsed") == "class"
        for child in node.get("inner", []):
            if child.get("kind") == "AccessSpecDecl":
                is_private = child["access"] == "private"
            elif not is_private:
                yield from declarations(child, inner)


def initialised_fields(node: Node) -> Iterator[tuple[str, int]]:
    """Clang does not count braces as a use. This gives each struct and position that they set."""
    children = node.get("inner", [])
    if node.get("kind") == "InitListExpr":
        struct = node["type"]["qualType"].split("::")[-1].removeprefix("const ")
        for position, child in enumerate(children):
            if child.get("kind") not in ("CXXDefaultInitExpr", "ImplicitValueInitExpr"):
                yield struct, position
    for child in children:
        yield from initialised_fields(child)


def syntax_trees(compiler: list[str]) -> Iterator[Node]:
    """One for each block of the namespace reel."""
    source = "".join(f'#include "{file}"\n' for file in Path(__file__).parent.glob("*_names.cc"))
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=reel"]
    command = [*compiler, *dump, "-x", "c++", "-"]
    text = subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    for block in text.split("\n}\n")[:-1]:
        yield json.loads(block + "}")


def shown_words() -> set[str]:
    """Every word of the manual's code, in blocks and within lines."""
    pages = [Path("README.md"), *Path("docs").glob("*.md")]
    code = re.findall(r"```cpp.*?```|`[^`\n]+`", "".join(map(Path.read_text, pages)), re.DOTALL)
    return set(re.findall(r"\w+", " ".join(code)))


def main() -> int:
    trees = [tree for tree in syntax_trees(sys.argv[1:]) if tree.get("name") == "reel"]
    initialised = {field for tree in trees for field in initialised_fields(tree)}
    shown = shown_words()
    is_used: dict[str, bool] = {}
    fields: Counter[str] = Counter()
    for name, node in (found for tree in trees for found in declarations(tree)):
        used = is_used.get(name, False) or "isUsed" in node or "isReferenced" in node
        if node["kind"] == "FieldDecl":
            struct = name.split("::")[-2]
            used |= (struct, fields[struct]) in initialised
            fields[struct] += 1
        # A member counts as shown if its class is too.
        if shown.issuperset(name.split("::")[1:]):
            is_used[name] = used
    unused = [name for name, used in is_used.items() if not used]
    for name in unused:
        print(f"tests/api does not use {name}, which the manual shows")
    print(f"tests/api uses {len(is_used) - len(unused)} names of the manual")
    return 1 if unused or not is_used else 0


if __name__ == "__main__":
    sys.exit(main())
