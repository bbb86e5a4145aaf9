"""Draw a run's results."""

from pathlib import Path
from statistics import median

import matplotlib as mpl
from matplotlib.figure import Figure
from report import Results, with_spread
from rows import LIBRARIES


def draw(results: Results, path: Path) -> None:
    """A group of bars for each row, scaled to that row's slowest library."""
    bars = sum(len(samples) + 0.7 for _, _, samples in results.rows())
    figure = Figure(figsize=(9, 0.6 + 0.17 * bars), layout="constrained")
    axes = figure.subplots()
    top, titles = 0.0, {}
    for title, row, samples in results.rows():
        titles[top] = title
        slowest = max(map(median, samples.values()))
        for colour, (name, library) in enumerate(LIBRARIES.items()):
            if name in samples:
                bar = axes.barh(top, median(samples[name]) / slowest, color=f"C{colour}")
                label = f"{library} {with_spread(samples[name], row.unit)} {row.unit}"
                axes.bar_label(bar, [label], padding=3, size=8)
                top += 1
        top += 0.7
    axes.set_yticks(list(titles), list(titles.values()), size=9)
    axes.set(xticks=[], xlim=(0, 1.4), ylim=(top, -1), frame_on=False)
    device = results.machine.get("Device", "this machine")
    figure.suptitle(f"Median time on {device}; shorter is faster")
    # Text stays text, which keeps the file small and searchable.
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
