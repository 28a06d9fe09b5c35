"""Writes the results into docs/accuracy.md, and draws the scatter plot that it shows."""

import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from statistics import median

from rows import ROLES, Result, mean_error, with_role

WORST_ROWS = 8
COLOURS = {"micro": "#767676", "fitted": "#0072b2", "check": "#d55e00"}
MARGIN, SIDE = 60, 480
LEAST_DECADE, GREATEST_DECADE = -1, 6


def table(heading: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    def cells(line: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|").replace("*", "\\*") for cell in line) + " |\n"

    return cells(heading) + cells(["---"] * len(heading)) + "".join(map(cells, lines))


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"


def summary(results: Sequence[Result]) -> str:
    def line(role: str) -> list[str]:
        group = with_role(results, role)
        errors = [abs(result.error) for result in group]
        on_target = sum(result.meets_target for result in group)
        figures = (f"{figure:.1%}" for figure in (mean_error(group), median(errors), max(errors)))
        return [ROLES[role], str(len(group)), *figures, str(on_target)]

    return table(["", "Rows", "Mean error", "Median", "Worst", "Rows on target"], map(line, ROLES))


def worst(results: Sequence[Result]) -> str:
    ranked = sorted(results, key=lambda result: -abs(result.error))
    shown = [result for rank, result in enumerate(ranked) if rank < WORST_ROWS or not result.meets_target]
    lines = ([f"`{result.row.name}`", f"{result.error:+.1%}", result.row.cause] for result in shown)
    return table(["Row", "Error", "Cause"], lines)


def details(results: Sequence[Result]) -> str:
    sources = list(dict.fromkeys(result.row.source for result in results))

    def line(result: Result) -> list[str]:
        row = result.row
        least, greatest = row.span
        note = f"sources give {number(least)} to {number(greatest)}" if least < greatest else row.scaled
        values = [number(row.published), number(result.simulated), row.unit, f"{result.error:+.1%}"]
        return [f"`{row.name}`", row.card, *values, note, str(sources.index(row.source) + 1)]

    heading = ["Row", "Card", "Published", "Simulated", "Unit", "Error", "Range, or how it was scaled", "Source"]
    parts = [f"### {title}\n\n{table(heading, map(line, with_role(results, role)))}" for role, title in ROLES.items()]
    listed = "".join(f"{index}. {source}\n".replace("*", "\\*") for index, source in enumerate(sources, 1))
    return "\n".join([*parts, f"### Sources of the rows\n\n{listed}"])


def scatter_plot(results: Sequence[Result]) -> str:
    def x_of(value: float) -> float:
        return MARGIN + SIDE * (math.log10(value) - LEAST_DECADE) / (GREATEST_DECADE - LEAST_DECADE)

    def y_of(value: float) -> float:
        return 2 * MARGIN + SIDE - x_of(value)

    size, far = SIDE + 2 * MARGIN, MARGIN + SIDE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size} {size}" width="{size}">',
        "<style>text { font: 12px sans-serif; text-anchor: middle }</style>",
        f'<rect width="{size}" height="{size}" fill="white"/>',
        f'<path d="M{MARGIN} {far}L{far} {MARGIN}" stroke="#444"/>',
        f'<text x="{size / 2}" y="{size - 16}">Published, in the unit of each row</text>',
        f'<text transform="translate(18 {size / 2}) rotate(-90)">Simulated</text>',
    ]
    for decade in range(LEAST_DECADE, GREATEST_DECADE + 1):
        x, y = x_of(10.0**decade), y_of(10.0**decade)
        label = f'10<tspan dy="-5" font-size="9">{decade}</tspan>'
        parts.append(f'<path d="M{x:.1f} {MARGIN}V{far}M{MARGIN} {y:.1f}H{far}" stroke="#0002"/>')
        parts.append(f'<text x="{x:.1f}" y="{far + 20}">{label}</text>')
        parts.append(f'<text x="{MARGIN - 18}" y="{y + 4:.1f}">{label}</text>')
    for index, (role, title) in enumerate(ROLES.items()):
        y = MARGIN + 18 * (index + 1)
        parts.append(f'<g fill="{COLOURS[role]}"><circle cx="{MARGIN + 14}" cy="{y - 4}" r="3.5"/>')
        parts.append(f'<text x="{MARGIN + 24}" y="{y}" style="text-anchor: start">{title}</text>')
        parts.extend(
            f'<circle cx="{x_of(result.row.published):.1f}" cy="{y_of(result.simulated):.1f}" r="3.5" opacity="0.7">'
            f"<title>{escape(result.row.name)}: {result.error:+.1%}</title></circle>"
            for result in with_role(results, role)
        )
        parts.append("</g>")
    return "\n".join([*parts, "</svg>\n"])


def read(page: Path) -> dict[str, float]:
    """The simulated value of each row, as the page has it."""
    lines = re.findall(r"^\| `(\w+)` \| [^|]+ \| [\d.]+ \| ([\d.]+) \|", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {name: float(value) for name, value in lines}


def write(results: Sequence[Result], page: Path) -> None:
    """Replaces what stands between each `<!-- NAME -->` of the page and the next `<!-- end -->`."""
    text = page.read_text(encoding="utf-8")
    sections = {"summary": summary(results), "worst": worst(results), "details": details(results)}
    text = re.sub(
        rf"<!-- ({'|'.join(sections)}) -->.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{sections[found[1]]}\n<!-- end -->",
        text,
        flags=re.DOTALL,
    )
    page.write_text(text, encoding="utf-8")
    page.with_suffix(".svg").write_text(scatter_plot(results), encoding="utf-8")
