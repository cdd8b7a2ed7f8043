#!/usr/bin/env python3
"""Writes compile_commands.json, for clangd and other editors' tools."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    flags = output_of(ROOT / "tools/clang_flags").splitlines()
    sources = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cc")
    commands = [
        {"directory": str(ROOT), "file": source, "arguments": ["clang++", *flags, "-c", source]}
        for source in sources.splitlines()
    ]
    (ROOT / "compile_commands.json").write_text(json.dumps(commands, indent=2) + "\n")


if __name__ == "__main__":
    main()
