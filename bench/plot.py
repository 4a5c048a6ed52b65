"""Draws the plots of docs/performance.md from the output of bench/measure.sh.

usage: $(tools/environment tools/environments/plots.yml)/bin/python bench/plot.py RESULTS docs
"""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes  # type: ignore[import-not-found, unused-ignore]
from matplotlib.figure import Figure  # type: ignore[import-not-found, unused-ignore]
from matplotlib.ticker import EngFormatter  # type: ignore[import-not-found, unused-ignore]

Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def new_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(7, 4), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    return axes


def throughput_by_batch_size(batches: list[Row], engines: list[Row]) -> Axes:
    axes = new_axes(f"Items in a batch, {batches[0]['in_flight']} batches at once", "Operations/s")
    for peer in (row for row in engines if row["engine"] == "openssl" and row["primes"] == 2):
        rows = [row for row in batches if row["bits"] == peer["bits"]]
        (line,) = axes.loglog(
            [row["batch_size"] for row in rows],
            [row["operations_per_second"] for row in rows],
            marker="o",
            label=f"RSA-{peer['bits']}",
        )
        axes.axhline(peer["operations_per_second"], color=line.get_color(), linestyle=":")
    axes.plot([], [], color="gray", linestyle=":", label="OpenSSL on all cores")
    axes.yaxis.set_major_formatter(EngFormatter())
    return axes


def latency_by_offered_load(loads: list[Row]) -> Axes:
    rows = [row for row in loads if row["row"] == "offered"]
    axes = new_axes(f"RSA-2048 signatures/s offered, in calls of {rows[0]['batch']}", "Latency, ms")
    for field, label in (("p50", "p50"), ("p99", "p99"), ("p999", "p99.9")):
        axes.plot(
            [row["offered_items_per_second"] for row in rows],
            [row["latency_ms"][field] for row in rows],
            marker="o",
            label=label,
        )
    axes.set_ylim(bottom=0)
    return axes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    batches, engines, loads = (
        read_rows(arguments.results / f"{name}.jsonl") for name in ("batches", "engines", "server")
    )
    plots = {
        "throughput.png": throughput_by_batch_size(batches, engines),
        "latency.png": latency_by_offered_load(loads),
    }
    for name, axes in plots.items():
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.legend()
        axes.figure.savefig(arguments.out / name, dpi=110)


if __name__ == "__main__":
    main()
