"""Runs as a line, a Markdown table or an SVG chart."""

from collections.abc import Sequence
from html import escape
from statistics import median

from rig import Run

# By scenario, then contender.
Results = dict[str, dict[str, list[Run]]]

WIDTH, LABEL_WIDTH, FIGURE_WIDTH, ROW_HEIGHT = 760, 130, 150, 20
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #24292f } .title { font-weight: 600 }
.page { fill: #fff } .ours { fill: #0969da } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } .ours { fill: #4493f8 } }
"""


def rate(runs: Sequence[Run]) -> float:
    return median(run.records_per_cpu_second for run in runs)


def describe(runs: Sequence[Run]) -> str:
    return "{} records per CPU-second, {} records/s, {} MiB".format(*_figures(runs))


def table(results: Results) -> str:
    lines = [
        "| scenario | contender | records per CPU-second | records/s | peak MiB | Penstock's ratio |",
        "|---|---|---|---|---|---|",
    ]
    for title, by_name in results.items():
        ours = by_name.get("Penstock")
        for place, (name, runs) in enumerate(by_name.items()):
            ratio = f"{rate(ours) / rate(runs):.2f}" if ours and runs is not ours else ""
            lines.append("| " + " | ".join(["" if place else title, name, *_figures(runs), ratio]) + " |")
    return "\n".join(lines)


def chart(results: Results) -> str:
    """Each scenario has a scale of its own. The bare consumer delivers nothing, so it is left to the table."""
    parts, y = ['<text class="title" x="16" y="26">Records per CPU-second, and peak memory</text>'], 34
    for title, everyone in results.items():
        by_name = {name: runs for name, runs in everyone.items() if name != "Bare consumer"}
        y += ROW_HEIGHT + 6
        parts.append(f'<text class="title" x="16" y="{y}">{escape(title)}</text>')
        for name, runs in by_name.items():
            y += ROW_HEIGHT
            length = (WIDTH - LABEL_WIDTH - FIGURE_WIDTH) * rate(runs) / max(map(rate, by_name.values()))
            figure = f"{_thousands(rate(runs))}, {_figures(runs)[2]} MiB"
            kind = "ours" if name == "Penstock" else "peer"
            parts += [
                f'<text x="16" y="{y}">{escape(name)}</text>',
                f'<rect class="{kind}" x="{LABEL_WIDTH}" y="{y - 12}" width="{length:.0f}" height="15" rx="2"/>',
                f'<text x="{LABEL_WIDTH + length + 8:.0f}" y="{y}">{figure}</text>',
            ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {y + 18}">'
    page = '<rect class="page" width="100%" height="100%"/>'
    return "\n".join([opening, f"<style>{STYLE}</style>", page, *parts, "</svg>\n"])


def _figures(runs: Sequence[Run]) -> tuple[str, str, str]:
    return (
        _median_and_range([run.records_per_cpu_second for run in runs]),
        _median_and_range([run.records_per_second for run in runs]),
        f"{max(run.peak_mib for run in runs):,.0f}",
    )


def _median_and_range(values: Sequence[float]) -> str:
    spread = f" ({_thousands(min(values))} to {_thousands(max(values))})" if len(values) > 1 else ""
    return _thousands(median(values)) + spread


def _thousands(value: float) -> str:
    return f"{value / 1000:,.{0 if value >= 100_000 else 1}f}k"
