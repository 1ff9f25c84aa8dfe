"""chart.py BENCH.JSON CHART.SVG: draws the ratio of each of the kernel library's rows."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def main() -> None:
    source, target = sys.argv[1:]
    rows = [row for row in json.loads(Path(source).read_text()) if "job" in row]
    if not rows:
        sys.exit(f"{source} has no row of the kernel library; run ./dev bench kernels")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "cubist", "font.size": 9})
    figure = Figure(figsize=(9, 0.8 + 0.2 * len(rows)), layout="constrained")
    axes = figure.subplots()
    ratios = [row["ratio"] for row in rows]
    bars = axes.barh(
        range(len(rows)),
        ratios,
        tick_label=[f"{row['device']}, {row['job']}; {row['peer']}" for row in rows],
        color=["tab:blue" if ratio >= 1 else "tab:gray" for ratio in ratios],
    )
    axes.bar_label(bars, fmt="%.2f", padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xlabel("Cubist's speed, as a multiple of the peer's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(target, metadata={"Creator": None, "Date": None})


if __name__ == "__main__":
    main()
