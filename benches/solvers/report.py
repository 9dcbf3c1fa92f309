"""Writes the benchmark's results into docs/performance.md, as a table and a chart."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parents[2] / "docs"
TICKS = [0.5, 1, 2, 5, 10, 20, 50]
MARKS = [("to 1e-3", "#E69F00", "s"), ("to 1e-6", "#0072B2", "o"), ("defaults", "#009E73", "^")]


def format_ratio(ratio: float) -> str:
    return "" if np.isnan(ratio) else f"{ratio:.1f}x"


def format_table(fields: dict[str, dict], ratios: dict[str, list[float]], targets: tuple) -> str:
    lines = [
        "| Problem | Fastest peer to 1e-3 | lrkit | Ratio | Fastest peer to 1e-6 | lrkit | Ratio "
        "| lrkit's defaults | Ratio |",
        "|---" + "|--:" * 8 + "|",
    ]

    def seconds(value: float) -> str:
        return f"{value:.3g} s" if value >= 1 else f"{1e3 * value:.3g} ms"

    for name, field in fields.items():
        cells = [f"`{name}`"]
        for target, ratio in zip(targets, ratios[name], strict=False):
            best, peer = min(
                (times[target], peer) for peer, times in field.items() if peer != "lrkit"
            )
            fastest = f"{peer} {seconds(best)}" if best < np.inf else "None in time"
            cells += [fastest, seconds(field["lrkit"][target]), format_ratio(ratio)]
        cells += [seconds(field["lrkit"]["default"]["seconds"]), format_ratio(ratios[name][2])]
        lines.append(f"| {' | '.join(cells)} |")
    logarithms = np.log(list(ratios.values()))
    means = [f"**{mean:.1f}x**" for mean in np.exp(np.nanmean(logarithms, axis=0))]
    lines.append("| **Geometric mean** | | | {} | | | {} | | {} |".format(*means))
    return "\n".join(lines)


def draw_chart(ratios: dict[str, list[float]]) -> None:
    names = sorted(ratios, key=lambda name: np.nan_to_num(ratios[name][1], nan=np.inf))
    names = [name for name in names if not np.isnan(ratios[name]).all()]
    figure, axes = plt.subplots(figsize=(8, 7), layout="constrained")
    for column, (label, color, marker) in enumerate(MARKS):
        values = [ratios[name][column] for name in names]
        axes.scatter(values, names, color=color, marker=marker, label=label, zorder=3)
    axes.axvline(1, color="black")
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
    axes.minorticks_off()
    axes.set_xlabel("The fastest peer's time over lrkit's (left of 1x is a loss)")
    axes.grid(color="0.9")
    axes.legend(loc="lower right")
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(DOCS / "benchmark.svg", metadata={"Date": None, "Creator": None})


def write(
    fields: dict[str, dict], ratios: dict[str, list[float]], targets: tuple, is_held_out: bool
) -> None:
    page, marker = DOCS / "performance.md", "variants" if is_held_out else "benchmark"
    between = rf"(?<=<!-- {marker} -->\n).*(?=<!-- /{marker} -->)"
    written = format_table(fields, ratios, targets) + "\n"
    page.write_text(re.sub(between, written, page.read_text(), flags=re.DOTALL))
    if not is_held_out:
        draw_chart(ratios)
