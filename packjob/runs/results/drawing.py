"""Draw a chart into a file. Importing this module imports matplotlib."""

import math
import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from packjob import atomic
from packjob.errors import InputError, PackjobError
from packjob.runs.results import values
from packjob.runs.results.chart import MAX_LINES, Axis, Chart, Point
from packjob.runs.results.curves import Curve
from packjob.store.selection.exclusions import PLOT_MARK, is_plot

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
except ImportError as error:
    raise PackjobError(
        f"--plot needs matplotlib: {error}. Install packjob with its extra, as packjob[plot], "
        "or run `pipx inject packjob matplotlib`."
    ) from None

MAX_NOTES = 6
MAX_TICKS = 16

# For each format, the metadata field that holds the mark.
_FIELDS = {"png": "Software", "svg": "Creator", "pdf": "Creator"}
_LARGEST = 1e300
_MARKERS = "osD^vPX"


def check_destination(path: Path, force: bool) -> None:
    """Refuse a path that cannot be written, or that holds anything but an earlier plot."""
    if _format(path) not in _FIELDS:
        raise InputError(f"--plot: {path} has no known format. End it in .png, .svg or .pdf.")
    if not path.parent.is_dir():
        raise InputError(f"--plot: there is no folder {path.parent}. Make it, or correct the path.")
    if path.is_dir():
        raise InputError(f"--plot: {path} is a folder. Choose another name.")
    if (path.exists() or path.is_symlink()) and not force and not is_plot(path):
        raise InputError(
            f"--plot: {path} exists, and packjob did not draw it. "
            "Choose another name, or replace it with --force."
        )


def write(chart: Chart, path: Path) -> None:
    points = [point for line in chart.lines.values() for point in line]
    spreads = [point.spread for point in points if point.spread]
    if not spreads and not any(point.has_diverged for point in points):
        raise PackjobError(
            f"--plot: no repeat is done with a value of {values.shorten(chart.y)}. "
            "See `packjob status`, or choose another metric with --y."
        )
    if any(max(spread.max, -spread.min) > _LARGEST for spread in spreads):
        raise PackjobError(
            f"--plot: {values.shorten(chart.y)} has a value beyond {_LARGEST}, "
            "which cannot be drawn. Choose another metric with --y."
        )
    _save(lambda: _draw(chart), path)


def write_curves(curves: Sequence[Curve], path: Path) -> None:
    if len(curves) > MAX_LINES:
        raise InputError(
            f"--plot: {len(curves)} curves are more than the limit of {MAX_LINES}. "
            "Choose some with --unit, or name fewer runs."
        )
    _save(lambda: _draw_curves(curves), path)


def _draw_curves(curves: Sequence[Curve]) -> Figure:
    axes = (figure := Figure(figsize=(7, 4.2))).subplots()
    handles = []
    for number, curve in enumerate(curves):
        ys = [value if abs(value) < _LARGEST else math.nan for value in curve.values]
        style = ("-" if number < 10 else "--") + ("o" if len(ys) == 1 else "")
        handles += axes.plot(range(1, len(ys) + 1), ys, style)
    axes.set(xlabel="times printed", ylabel=values.shorten(curves[0].metric))
    axes.spines[["top", "right"]].set_visible(False)
    labels = [values.shorten(curve.title, 60) for curve in curves]
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _save(draw: Callable[[], Figure], path: Path) -> None:
    with (
        matplotlib.rc_context(
            {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
        ),
        warnings.catch_warnings(action="ignore"),  # about each letter that the font lacks
        atomic.writing(path) as file,
    ):
        kind = _format(path)
        draw().savefig(
            file, format=kind, dpi=150, bbox_inches="tight", metadata={_FIELDS[kind]: PLOT_MARK}
        )


def _format(path: Path) -> str:
    return path.suffix[1:].lower()


def _draw(chart: Chart) -> Figure:
    figure = Figure(figsize=(7, 4.2))
    axes = figure.subplots()
    handles = [_draw_line(axes, chart, n, points) for n, points in enumerate(chart.lines.values())]
    _label_x_axis(axes, chart.x)
    axes.autoscale_view()
    axes.set_ylabel(values.shorten(chart.y))
    if any(it.spread and it.spread.count > 1 for line in chart.lines.values() for it in line):
        title = "Median, with bars from minimum to maximum"
        axes.set_title(title, loc="left", size=9, color="0.35")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    if len(handles) > 1:
        labels = [values.shorten(label, 60) for label in chart.lines]
        axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if chart.notes:
        notes = ["Hollow or missing:", *chart.notes[:MAX_NOTES]]
        if rest := chart.notes[MAX_NOTES:]:
            notes.append(f"and {len(rest)} more")
        under = (axes.transAxes, axes.xaxis.label)
        axes.annotate("\n".join(notes), (0, -0.5), xycoords=under, va="top", size=8)
    return figure


def _draw_line(axes: Axes, chart: Chart, number: int, points: list[Point]) -> Line2D:
    """Draw one line, with a gap where a value is missing. Categories are not joined."""
    has_categories, count = chart.x.scale == "categories", len(chart.lines)
    shift = (number - (count - 1) / 2) * 0.5 / count if has_categories else 0
    colour, marker = f"C{number % 10}", _MARKERS[number % len(_MARKERS)]
    xs = [point.x + shift for point in points]
    ys = [point.spread.median if point.spread else math.nan for point in points]
    (line,) = axes.plot(
        xs, ys, color=colour, marker=marker, linestyle="" if has_categories else "-"
    )
    bars = [(x, p.spread.min, p.spread.max) for x, p in zip(xs, points, strict=True) if p.spread]
    if bars:
        at, least, most = zip(*bars, strict=True)
        axes.vlines(at, least, most, color=colour, linewidth=1)
        axes.plot(at * 2, least + most, "_", color=colour)
    hollow = [math.nan if point.is_complete else y for point, y in zip(points, ys, strict=True)]
    axes.plot(xs, hollow, marker, color=colour, markerfacecolor="white")
    return line


def _label_x_axis(axes: Axes, axis: Axis) -> None:
    positions = list(axis.positions.values())
    axes.set_xlabel(values.shorten(axis.label))
    # Also where no point has a value, so that its absence shows.
    axes.update_datalim([(position, 0) for position in positions], updatey=False)
    if axis.scale == "categories":
        axes.set_xlim(-0.5, len(positions) - 0.5)
    elif axis.scale == "log":
        axes.set_xscale("log")
    elif axis.scale == "symlog":
        axes.set_xscale("symlog", linthresh=positions[1])
    elif any((b - a) * MAX_TICKS < positions[-1] - positions[0] for a, b in pairwise(positions)):
        return  # a tick at each value would be crowded
    step = math.ceil(len(positions) / MAX_TICKS)
    labels = [values.shorten(text, 24) for text in list(axis.positions)[::step]]
    axes.set_xticks(positions[::step], labels)
    axes.set_xticks([], minor=True)
    if max(map(len, labels)) * len(labels) > 56:
        axes.figure.autofmt_xdate()  # slants the labels, even if they are not dates
