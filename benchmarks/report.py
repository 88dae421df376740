"""Medians, spread and ratios over the rounds of one scenario."""

from dataclasses import dataclass, field
from itertools import combinations
from statistics import median

from rich import box
from rich.table import Table

from benchmarks.trial import Size


@dataclass
class Run:
    figures: dict[str, float] = field(default_factory=dict)
    error: str | None = None


@dataclass
class Result:
    scenario: str
    size: Size
    runs: dict[str, list[Run]]  # by subject, then by round

    def errors(self) -> list[str]:
        return [run.error for runs in self.runs.values() for run in runs if run.error]

    def values(self, subject: str, figure: str) -> list[float]:
        return [run.figures[figure] for run in self.runs[subject] if figure in run.figures]

    def ratios(self, subject: str, base: str, figure: str) -> list[float]:
        """One ratio for each round, since the machine's speed drifts between rounds."""
        return [
            run.figures[figure] / other.figures[figure]
            for run, other in zip(self.runs[subject], self.runs[base], strict=False)
            if figure in run.figures and other.figures.get(figure)
        ]


def table(result: Result) -> Table:
    subjects, size = list(result.runs), result.size
    pairs = list(combinations(subjects, 2))
    failed = len(result.errors())
    shown = Table(
        title=f"{result.scenario}: {size.objects} objects, {size.members} members",
        caption="median (least-most)" + (f"; failed runs: {failed}" if failed else ""),
        box=box.SIMPLE_HEAD,
        min_width=50,
    )
    shown.add_column(no_wrap=True)
    for heading in (*subjects, *map(" / ".join, pairs)):
        shown.add_column(heading, justify="right")

    phases: dict[str, dict[str, str]] = {}
    for runs in result.runs.values():
        for figure in (figure for run in runs for figure in run.figures):
            phase, name = figure.split(": ")
            phases.setdefault(phase, {})[name] = figure
    for phase, figures in phases.items():
        shown.add_row(phase, style="bold")
        for name, figure in figures.items():
            shown.add_row(
                f"  {name}",
                *(_summary(result.values(subject, figure)) for subject in subjects),
                *(_summary(result.ratios(*pair, figure)) for pair in pairs),
            )
    return shown


def _summary(values: list[float]) -> str:
    if not values:
        return ""
    middle, least, most = map(_number, (median(values), min(values), max(values)))
    return middle if least == most else f"{middle} ({least}-{most})"


def _number(value: float) -> str:
    if 0 < value < 0.1:
        return f"{value:.2g}"
    decimals = 0 if value >= 100 or value == int(value) else 1 if value >= 10 else 2
    return f"{value:.{decimals}f}"
