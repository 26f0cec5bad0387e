"""Draws the README's chart from the tables of docs/performance.md: python3 bench/chart.py >docs/speed.svg"""

from __future__ import annotations

import math
import re
from html import escape
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
WIDTH, LEFT, RIGHT, TOP, LINE = 760, 200, 80, 62, 20
TICKS = (0.4, 0.5, 0.7, 1, 1.5, 2, 3, 4)


class Row(NamedTuple):
    name: str
    mean: float
    least: float
    spaced_mean: float  # the mean itself, in a set that has no short problems


def read_sections() -> dict[str, list[Row]]:
    """Each heading that has a table of sets right under it."""
    sections: dict[str, list[Row]] = {}
    for section in re.split(r"^#+ ", PAGE.read_text(), flags=re.M):
        heading, _, text = section.partition("\n")
        sets = "".join(re.findall(r"^\|[^|]+\|[^|]+\| Mean \| Least \|.*\n(?:\|.*\n)+", text, re.M))
        pattern = r"^\| ([^|]+) \| \d+ \| ([\d.]+) \| ([\d.]+) \|(?: ([\d.]+) \| ([\d.]+) \|)?"
        for name, mean, least, spaced_mean, spaced_least in re.findall(pattern, sets, re.M):
            worst = min(float(least), float(spaced_least or least))
            row = Row(name.replace("`", ""), float(mean), worst, float(spaced_mean or mean))
            sections.setdefault(heading, []).append(row)
    return sections


def x_of(ratio: float) -> float:
    return round(LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0]), 1)


def text(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y + 4}" {style}>{escape(words)}</text>'


def bar(ratio: float, y: int, colour: str) -> str:
    start, end = sorted((x_of(1), x_of(ratio)))
    return f'<rect x="{start}" y="{y}" width="{end - start:.1f}" height="7" fill="{colour}"/>'


def draw_row(row: Row, y: int) -> list[str]:
    label = f"{row.mean:.2f}" if row.spaced_mean == row.mean else f"{row.mean:.2f}, {row.spaced_mean:.2f}"
    return [
        text(24, y, row.name),
        bar(row.mean, y - 7, "#2a78d6"),
        bar(row.spaced_mean, y, "#9cc3f0"),
        f'<circle cx="{x_of(row.least)}" cy="{y}" r="3.5" fill="white" stroke="#222"/>',
        text(x_of(max(1, row.mean, row.spaced_mean, row.least)) + 9, y, label),
    ]


def draw() -> str:
    marks, y = [], TOP
    for heading, rows in read_sections().items():
        marks.append(text(12, y, heading, 'font-weight="bold"'))
        for row in rows:
            y += LINE
            marks += draw_row(row, y)
        y += LINE + 6
    axis = []
    for tick in TICKS:
        colour = "#222" if tick == 1 else "#ddd"
        axis.append(f'<path d="M{x_of(tick)} {TOP - 10}V{y - 12}" stroke="{colour}"/>')
        axis.append(text(x_of(tick), y, f"{tick}x", 'text-anchor="middle"'))
    title = "Dirk's speed over NVIDIA's libraries on an H200"
    key = "Bars: the geometric mean back to back (dark), and with a kernel between launches (light). Circle: the worst."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + LINE}" font-family="sans-serif"'
            ' font-size="13" fill="#222">',
            '<rect width="100%" height="100%" fill="white"/>',
            text(12, 16, title, 'font-weight="bold"'),
            text(12, 34, key),
            *axis,
            *marks,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(draw())
