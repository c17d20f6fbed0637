"""A table and curves from a set of runs, with all that a reader should know about them."""

import math
from collections.abc import Iterator, Sequence

from pipelines.comparing.figure import Panel, draw
from pipelines.comparing.folder import ComparisonFolder
from pipelines.comparing.intervals import Estimate, band, estimate
from pipelines.comparing.quantities import Quantity, choose_curves, choose_metrics, titles
from pipelines.comparing.rows import Row, differing, sort_into_rows
from pipelines.comparing.runs import Run
from pipelines.names import short_keys
from pipelines.tables import csv_table, markdown, markdown_table, printable, terminal_table

CAPTION = (
    "Mean (95% interval) of n seeds, by Student's t. With n = 1 it is the run's own interval "
    "(Wilson's, over episodes), which says nothing of other seeds."
)


class Comparison:
    """Every run is either in a row, or in `left_out` with the reason.

    Args:
        runs: What to compare.
        metrics: Patterns for the table's columns; by default, the last stage's headline.
        curves: Patterns for the figure's panels; by default, the last fit's headline.
    """

    def __init__(
        self, runs: Sequence[Run], metrics: Sequence[str] = (), curves: Sequence[str] = ()
    ) -> None:
        self.runs = runs
        sound = [run for run in runs if not run.fault]
        finished = [run for run in sound if not run.stopped_after]
        self.metrics = choose_metrics(sound if metrics else finished or sound, metrics)
        self.left_out = {run: why for run in runs if (why := run.fault or self._lack(run))}
        self.rows = sort_into_rows(runs, self.left_out)
        for row in self.rows:
            for run, first in row.repeats.items():
                self.left_out[run] = f"it has the same seed as {first.name}"
        self.curves = choose_curves([run for row in self.rows for run in row.runs], curves)
        self.panels = list(map(self._panel, self.curves, titles(self.curves, ": ")))

    def present(self, folder: ComparisonFolder) -> None:
        """Print the table and its notes, and save everything."""
        notes = list(self.notes())
        if self.rows:
            print(terminal_table(*self._table()), CAPTION, sep="\n\n")
        else:
            print("No run has results to compare.")
        for note in notes:
            print(printable(note))
        lines = [markdown_table(*self._table()), CAPTION, *map(markdown, notes)]
        texts = {"table.md": "\n\n".join(lines) + "\n", "table.csv": self._table_csv()}
        texts["runs.csv"] = self._runs_csv()
        files = {}
        if self.panels:
            texts["curves.csv"] = self._curves_csv()
            figures = draw(self.panels, [row.label for row in self.rows])
            files = {f"curves.{format}": content for format, content in figures.items()}
        folder.replace(files | {name: text.encode() for name, text in texts.items()})
        print(printable(f"comparison: {folder.path}"))

    def notes(self) -> Iterator[str]:
        for run, why in self.left_out.items():
            yield f"Left out {run.name}: {why}"
        for row in self.rows:
            for caveat in dict.fromkeys(self._caveats(row)):
                yield f"In {row.label}, {caveat}"

    def _lack(self, run: Run) -> str:
        has = [_value(run, metric) is not None for metric in self.metrics]
        if run.stopped_after and not all(has):
            return f"stopped after {run.stopped_after}"
        return f"it has no {' or '.join(map(str, self.metrics))}" if has and not any(has) else ""

    def _caveats(self, row: Row) -> Iterator[str]:
        if keys := differing([run.settings for run in [*row.runs, *row.repeats]]):
            yield f"the runs differ by more than seed: {_some(list(short_keys(keys).values()))}"
        code = [
            {name: x for outcome in run.stages.values() for name, x in outcome.key.code.items()}
            for run in row.runs
        ]
        if modules := differing(code):
            yield f"the runs were made by different code: {_some(modules)}"
        for metric in self.metrics:
            values = {run: x for run in row.runs if (x := _value(run, metric)) is not None}
            finite = [x for x in values.values() if math.isfinite(x)]
            for run, value in values.items():
                if not math.isfinite(value):
                    yield f"{metric} is {value} for {run.name}, which the mean leaves out"
            n = _estimate(row, metric).n
            if n < len(finite):
                yield f"runs share a result of {metric.stage}, which counts once"
            if n > 1 and len(set(finite)) == 1:
                yield f"all seeds have the same {metric}, so any interval is that of one run"

    def _panel(self, curve: Quantity, title: str) -> Panel:
        bands, online = {}, False
        for i, row in enumerate(self.rows):
            if outcomes := [x for x in row.outcomes(curve.stage) if curve.name in x.curves]:
                bands[i] = band(curve.name, [outcome.curves[curve.name] for outcome in outcomes])
                online |= "env_steps" in outcomes[0].metrics
        return Panel(title, "environment steps" if online else "updates", bands)

    def _table(self) -> tuple[list[str], list[list[object]]]:
        lines: list[list[object]] = []
        for row in self.rows:
            estimates = [_estimate(row, metric) for metric in self.metrics]
            n = max((x.n for x in estimates), default=len(row.runs))
            lines.append([row.label, n, *(_cell(x, n) for x in estimates)])
        return ["runs", "n", *titles(self.metrics)], lines

    def _table_csv(self) -> str:
        lines = [[row.label, x, *_estimate(row, x)] for row in self.rows for x in self.metrics]
        return csv_table(["runs", "metric", *Estimate._fields], lines)

    def _curves_csv(self) -> str:
        lines = [
            [self.rows[i].label, curve, *point]
            for curve, panel in zip(self.curves, self.panels, strict=True)
            for i, arrays in panel.bands.items()
            for point in zip(*(array.tolist() for array in arrays), strict=True)
        ]
        return csv_table(["runs", "curve", "step", *Estimate._fields], lines)

    def _runs_csv(self) -> str:
        labels = {run: row.label for row in self.rows for run in row.runs}
        keys = differing([run.settings for run in labels])
        lines = [
            [
                *(run.name, labels.get(run), run.seed, self.left_out.get(run)),
                *(_value(run, metric) for metric in self.metrics),
                *map(run.settings.get, keys),
            ]
            for run in self.runs
        ]
        header = ["folder", "runs", "seed", "left_out", *map(str, self.metrics), *keys]
        return csv_table(header, lines)


def _value(run: Run, metric: Quantity) -> float | None:
    return run.stages[metric.stage].metrics.get(metric.name) if metric.stage in run.stages else None


def _estimate(row: Row, metric: Quantity) -> Estimate:
    return estimate(metric.name, [outcome.metrics for outcome in row.outcomes(metric.stage)])


def _cell(x: Estimate, n: int) -> str:
    """Three significant digits of the largest number, and more if its interval is narrower."""
    if x.n == 0:
        return "–"
    size = max(abs(number) for number in x[:3] if math.isfinite(number))
    decimals = 3 if 0.1 <= size <= 1 or size == 0 else 2 - math.floor(math.log10(size))
    if x.high - x.low > size * 1e-9:
        decimals = max(decimals, -math.floor(math.log10(x.high - x.low)))
    mean, low, high = (f"{number:z.{max(decimals, 0)}f}" for number in x[:3])
    interval = f" ({low}, {high})" if math.isfinite(x.low) else ""
    return mean + interval + (f" n={x.n}" if x.n != n else "")


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
