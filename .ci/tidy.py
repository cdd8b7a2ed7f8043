#!/usr/bin/env python3
"""Runs clang-tidy on each C++ file that is not known to pass as it is.

Usage: tidy.py [--all] CLANG_FLAG...

A file is known to pass if it and all that it includes are as they were in an earlier run on this
machine or, without --all, at the commit in .ci/linted.
"""

import functools
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# What every file's result depends on.
SETTINGS = ["*.clang-tidy", "*environment.yml", "tools/clang_flags"]
# The sources of the headers that are generated.
GENERATED = {
    "reel_onnx.pb.h": "graph/onnx/compile_schema",
    "tests/docs/steps.inc": "docs/tutorial.md",
}
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "reel/linted")


def git(*arguments: str) -> set[Path]:
    """The paths that a git command lists."""
    listed = subprocess.check_output(["git", arguments[0], "-z", *arguments[1:]], text=True)
    return {Path(name) for name in listed.split("\0") if name}


def files(*patterns: str) -> set[Path]:
    listed = git("ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns)
    return set(filter(Path.exists, listed))


@functools.cache
def with_includes(file: Path) -> frozenset[Path]:
    found = {file}
    for name in re.findall(r'^#include ["<](.+)[">]', file.read_text(), re.MULTILINE):
        places = file.parent / name, Path(GENERATED.get(name, name.removeprefix("reel/")))
        for header in filter(Path.is_file, places):
            found |= with_includes(header) if header.suffix == ".h" else {header}
    return frozenset(found)


def changed_files() -> set[Path]:
    """Those that differ from the commit in .ci/linted, or all if this clone lacks that."""
    commit = Path(".ci/linted").read_text().strip()
    if subprocess.run(["git", "cat-file", "-e", commit], check=False).returncode != 0:
        return files()
    return git("diff", "--name-only", commit) | git("ls-files", "--others", "--exclude-standard")


def record_of(inputs: frozenset[Path]) -> Path:
    """The file whose existence says that these inputs have passed."""
    contents = repr([(str(path), path.read_bytes()) for path in sorted(inputs)])
    return PASSES / hashlib.sha256(contents.encode()).hexdigest()


def main() -> int:
    wants_all = sys.argv[1] == "--all"
    flags = sys.argv[1 + wants_all :]
    settings = files(*SETTINGS)
    changed = changed_files()
    sources = sorted(files("*.cc"))
    due: dict[Path, Path] = {}
    for source in sources:
        inputs = with_includes(source) | settings
        if (wants_all or inputs & changed) and not (record := record_of(inputs)).exists():
            due[source] = record
    print(f"clang-tidy has {len(due)} of {len(sources)} files to read", flush=True)

    def passes(source: Path) -> bool:
        command = ["clang-tidy", "--quiet", str(source), "--", *flags]
        if subprocess.run(command, check=False).returncode != 0:
            return False
        due[source].touch()
        return True

    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, due))) else 1


if __name__ == "__main__":
    sys.exit(main())
