"""The results as Markdown and as a chart."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from bench.conversion import ConvertedModel, Failure
from bench.runtime import RUNTIMES, Runtime
from zoo.table import NETWORKS

PRECISIONS = ("int8", "float")


@dataclass(frozen=True)
class Row:
    name: str
    outcomes: dict[Runtime, ConvertedModel | Failure]
    seconds: dict[Runtime, float]

    @property
    def label(self) -> str:
        return self.name if NETWORKS[self.name].trained else f"{self.name} (random weights)"

    def compute_speedup(self, precision: str) -> float | None:
        """The fastest baseline's time divided by Ingot's."""
        times = {r: seconds for r, seconds in self.seconds.items() if r.precision == precision}
        ingot_times = [seconds for r, seconds in times.items() if not r.package]
        baseline_times = [seconds for r, seconds in times.items() if r.package]
        return min(baseline_times) / ingot_times[0] if ingot_times and baseline_times else None


def _format_time(row: Row, runtime: Runtime) -> str:
    if runtime not in row.seconds:
        return "-"
    seconds = row.seconds[runtime]
    text = f"{seconds * 1e3:.0f}" if seconds >= 0.1 else f"{seconds * 1e3:#.3g}"
    fastest = min(s for r, s in row.seconds.items() if r.precision == runtime.precision)
    return f"**{text}**" if seconds == fastest else text


def _format_accuracy(outcome: ConvertedModel | Failure | None, precision: str) -> str:
    if not isinstance(outcome, ConvertedModel):
        return "-"
    agreement = f" / {outcome.top1:.1%}" if outcome.top1 is not None and precision == "int8" else ""
    return f"{outcome.sqnr_db:.1f}{agreement}"


def _format_table(rows: list[Row], precision: str) -> list[str]:
    timed = [r for r in RUNTIMES if r.precision == precision and any(r in row.seconds for row in rows)]
    if not timed:
        return []
    # ONNX Runtime's float output is the reference, so only Ingot's is of interest there.
    checked = [r for r in timed if precision == "int8" or not r.package]
    unit = "dB / top-1" if precision == "int8" else "dB"
    header = [precision, *(f"{r.label} ms" for r in timed), "Speed-up", *(f"{r.label} {unit}" for r in checked)]
    cells = [header, ["---", *["--:"] * (len(header) - 1)]]
    by_group = defaultdict(list)
    for row in rows:
        speedup = row.compute_speedup(precision)
        if speedup:
            by_group[NETWORKS[row.name].group].append(speedup)
        if any(r in row.seconds for r in timed):
            times = [_format_time(row, r) for r in timed]
            accuracies = [_format_accuracy(row.outcomes.get(r), precision) for r in checked]
            cells.append([row.label, *times, f"{speedup:.2f}x" if speedup else "-", *accuracies])
    lines = [f"| {' | '.join(line)} |" for line in cells]
    means = [f"{group} {geometric_mean(values):.2f}x ({len(values)})" for group, values in by_group.items()]
    if means:
        lines += ["", f"Geometric mean of the speed-up, with the number of models: {', '.join(means)}."]
    return [*lines, ""]


def _format_failures(rows: list[Row]) -> list[str]:
    models = defaultdict(list)
    for row in rows:
        for runtime, outcome in row.outcomes.items():
            if isinstance(outcome, Failure):
                models[f"{runtime.label}, {runtime.precision}", outcome.reason].append(row.name)
    lines = [
        f"- {label}, on {'every model' if len(names) == len(rows) > 1 else ', '.join(names)}: {reason}"
        for (label, reason), names in sorted(models.items())
    ]
    return ["Not timed:", "", *lines] if lines else []


def format_markdown(rows: list[Row]) -> str:
    return "\n".join(
        [*(line for precision in PRECISIONS for line in _format_table(rows, precision)), *_format_failures(rows)]
    )


def draw_chart(rows: list[Row], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ingot"})
    figure = Figure(figsize=(8, 1 + 0.42 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for precision, offset, colour in zip(PRECISIONS, (-0.2, 0.2), ("#b45309", "#64748b"), strict=True):
        bars = {k + offset: speedup for k, row in enumerate(rows) if (speedup := row.compute_speedup(precision))}
        drawn = axes.barh(list(bars), list(bars.values()), height=0.38, color=colour, label=precision)
        axes.bar_label(drawn, fmt="%.2fx", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [row.label for row in rows])
    axes.set_xlabel("Speed relative to the fastest baseline")
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, metadata={"Date": None})
