#!/usr/bin/env python3
"""Lists each public declaration that the program in this folder does not use, and then fails.

Usage: unused_names.py CLANG [FLAG...]
"""

import json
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
    """The names that are promised, with those of templates' instances."""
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


def main() -> int:
    trees = [tree for tree in syntax_trees(sys.argv[1:]) if tree.get("name") == "reel"]
    initialised = {field for tree in trees for field in initialised_fields(tree)}
    # An instance has its template's place in the file, which also tells overloads apart.
    is_used: dict[tuple[str, int], bool] = {}
    fields: Counter[str] = Counter()
    for name, node in (found for tree in trees for found in declarations(tree)):
        key = (name, node["loc"].get("offset", 0))
        is_used[key] = is_used.get(key, False) or "isUsed" in node or "isReferenced" in node
        if node["kind"] == "FieldDecl":
            struct = name.split("::")[-2]
            is_used[key] |= (struct, fields[struct]) in initialised
            fields[struct] += 1
    unused = [key for key, used in is_used.items() if not used]
    for name, offset in unused:
        print(f"tests/api does not use {name}, at byte {offset} of its header")
    print(f"tests/api uses {len(is_used) - len(unused)} public declarations")
    return 1 if unused or not is_used else 0


if __name__ == "__main__":
    sys.exit(main())
