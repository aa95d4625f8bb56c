"""How does a run look? An SVG with a bar for each query's speed-up, on a logarithmic scale.

Bars start at 1x, so a loss points left. The image paints its own background, and so reads the
same on a light page and a dark one.
"""

import math
from html import escape
from itertools import groupby

from harness import figures, workload
from harness.results import Results

WIDTH, MARGIN, LABELS = 880, 20, 150
TOP, ROW, GAP = 104, 17, 9
INK, FAINT, GRID, WIN, LOSS = "#1f2328", "#59636e", "#dfe3e8", "#2b6cb0", "#c8460e"

Speedups = dict[str, float]


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(content)}</text>'


def panel(left: float, title: str, speedups: Speedups, span: Speedups) -> tuple[list[str], int]:
    """Half the image, and where it ends. The axis holds all of `span`, and its bars' labels."""
    low, high = math.log10(min(1, *span.values())), math.log10(max(10, *span.values()))
    start, length = left + LABELS + 36, WIDTH / 2 - LABELS - MARGIN - 76

    def x_of(speedup: float) -> float:
        return start + (math.log10(speedup) - low) / (high - low) * length

    bars, y = [], TOP
    for _, names in groupby(speedups, workload.family):
        for name in names:
            speedup = speedups[name]
            near, far = sorted([x_of(1), x_of(speedup)])
            colour = WIN if speedup >= 1 else LOSS
            label = f"{speedup:.{2 if speedup < 1 else 1 if speedup < 10 else 0}f}x"
            bars += [
                text(left, y + 10, name),
                f'<rect x="{near:.1f}" y="{y}" width="{far - near:.1f}" height="12" '
                f'fill="{colour}"/>',
                text(far + 4, y + 10, label, f'fill="{colour}"')
                if speedup >= 1
                else text(near - 4, y + 10, label, f'fill="{colour}" text-anchor="end"'),
            ]
            y += ROW
        y += GAP
    axis = [text(left, TOP - 12, title, 'font-weight="bold"')]
    for power in range(math.ceil(low), math.floor(high) + 1):
        x, colour = x_of(10**power), GRID if power else INK
        axis.append(f'<path d="M{x:.1f} {TOP - 6}V{y - GAP}" stroke="{colour}"/>')
        axis.append(text(x, TOP - 12, f"{10**power:g}x", f'fill="{FAINT}" text-anchor="middle"'))
    return axis + bars, y


def svg(results: Results) -> str:
    speedups = {name: figures.speedup(each) for name, each in results.queries.items()}
    core = {name: speedups[name] for name in workload.matching(workload.CORE)}
    extra = {name: speedup for name, speedup in speedups.items() if name not in core}
    title = "Skipstone's speed-up over the fastest peer on each query"
    subtitle = (
        f"Logarithmic; left of 1x is a loss. Scale {results.scale:g}, warm, "
        f"threads: {results.threads}, peers: {len(results.loads) - 1}. {results.machine}."
    )
    parts = [
        text(MARGIN, 34, title, 'font-size="17" font-weight="bold"'),
        text(MARGIN, 56, subtitle, f'fill="{FAINT}"'),
    ]
    height = 0
    for left, name, shown in [(MARGIN, "Core queries", core), (WIDTH / 2, "Extra queries", extra)]:
        if shown:
            drawn, bottom = panel(left, name, shown, speedups)
            parts += drawn
            height = max(height, bottom + GAP)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" role="img" fill="{INK}" font-size="12" '
            'font-family="Helvetica, Arial, sans-serif">',
            f"<title>{escape(title)}</title>",
            f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#ffffff"/>',
            *parts,
            "</svg>\n",
        ]
    )
