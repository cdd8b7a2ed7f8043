"""Draws docs/performance.svg from the first table of docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
LEFT, TOP, ROW, FULL_WIDTH = 90, 40, 44, 420


def bar(y: int, share: float, colour: str, label: str) -> str:
    width = share * FULL_WIDTH
    return (
        f'<rect x="{LEFT}" y="{y}" width="{width:.0f}" height="16" fill="{colour}"/>'
        f'<text x="{LEFT + width + 6:.0f}" y="{y + 13}">{label}</text>'
    )


def main() -> None:
    table = re.findall(r"(?:^\|.*\n)+", (DOCS / "performance.md").read_text(), re.MULTILINE)[0]
    header, _, *rows = ([c.strip(" `") for c in r.split("|")[1:-1]] for r in table.splitlines())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{TOP + ROW * len(rows)}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="22" font-weight="bold">'
        "Time for a step, against the fastest peer (shorter is better)</text>",
    ]
    for i, (workload, *cells, lead) in enumerate(rows):
        named = zip(cells, header[1:-1], strict=True)
        (ours, _), *peers = [(float(cell.replace(",", "")), name) for cell, name in named if cell]
        theirs, peer = min(peers)
        y, longest = TOP + ROW * i, max(ours, theirs)
        parts += [
            f'<text x="10" y="{y + 21}">{workload}</text>',
            bar(y, ours / longest, "#1f6feb", f"Reel, {lead}"),
            bar(y + 18, theirs / longest, "#afb8c1", peer.split(",")[0].split()[0]),
        ]
    (DOCS / "performance.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
