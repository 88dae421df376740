"""Printing: styled on a terminal, plain into pipes.

A `str` given to anything here is shown as it is: never as markup, and with control characters
spelled out. To colour one, pass `styled(text, "red")` instead.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import msgspec
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Table
from rich.text import Text

from federation.objects import escape_in_json

Cell = str | Text
GAP = 3
# JSON allows these controls unescaped, and a terminal obeys them.
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


@cache
def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Escapes control characters, so that the text cannot move the cursor or reorder a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def say(*parts: Cell, stderr: bool = False) -> None:
    """One line of the command's result. The parts are joined without spaces."""
    target = console(stderr)
    if target.is_terminal:
        target.print(Text.assemble(*map(as_text, parts)), soft_wrap=True)
    else:
        print("".join(map(_plain, parts)), file=target.file, flush=True)


def dry_run_suffix(dry_run: bool) -> str:
    return " (dry run)" if dry_run else ""


def note(text: str) -> None:
    """Prints to stderr, so that it stays out of pipes."""
    say(styled("note: ", "cyan"), text, stderr=True)


def warn(text: str) -> None:
    say(styled("warning: ", "yellow"), text, stderr=True)


def error(text: str) -> None:
    say(styled("error: ", "bold red"), text, stderr=True)


def data(text: str) -> None:
    """Prints YAML or JSON for another program: in UTF-8 whatever the locale, and unescaped."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()


def to_json(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=4).decode()
    return escape_in_json(text, _RAW_CONTROLS) + "\n"


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Prints aligned columns as kubectl does. It never truncates, and is fast on long tables."""
    lines = [[styled(header, "bold") for header in headers], *rows]
    texts = [[_plain(cell) for cell in line] for line in lines]
    widths = [max(map(cell_len, column)) + GAP for column in zip(*texts, strict=True)]
    paint = _painter()
    for line, plain in zip(lines, texts, strict=True):
        cells = zip(line, plain, widths, strict=True)
        print("".join(paint(c) + " " * (width - cell_len(p)) for c, p, width in cells).rstrip())
    sys.stdout.flush()


def grid(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> RenderableType:
    """A table that wraps to the terminal's width, for a live display or long messages."""
    folded = Table(box=None, pad_edge=False, padding=(0, GAP, 0, 0), header_style="bold")
    for header in headers:
        folded.add_column(styled(header), overflow="fold")
    for row in rows:
        folded.add_row(*map(as_text, row))
    return folded


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[str], None]]:
    """A spinner, or with a total a bar, that leaves no trace. It yields `step(new_text)`."""
    counted = [BarColumn(), MofNCompleteColumn()] if total else []
    with Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        *counted,
        console=console(stderr=True),
        transient=True,
        # Results printed meanwhile go above the bar, but must not leave a pipe to get there.
        redirect_stdout=console().is_terminal,
        disable=not console(stderr=True).is_terminal,
    ) as display:
        task = display.add_task(printable(description), total=total)
        yield lambda text: display.update(task, advance=1, description=printable(text))


def _plain(cell: Cell) -> str:
    return printable(cell if isinstance(cell, str) else cell.plain)


def as_text(cell: Cell) -> Text:
    return styled(cell) if isinstance(cell, str) else cell


def _painter() -> Callable[[Cell], str]:
    """Caches the rendering of each distinct styled cell, because rich is slow."""
    target = console()
    painted: dict[str, str] = {}

    def paint(cell: Cell) -> str:
        if isinstance(cell, str) or not target.is_terminal:
            return _plain(cell)
        if (markup := cell.markup) not in painted:
            with target.capture() as captured:
                target.print(cell, end="", soft_wrap=True)
            painted[markup] = captured.get()
        return painted[markup]

    return paint
