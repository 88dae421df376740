"""Shows lines and tables, either once or redrawn in place."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from federation.cli import output
from federation.cli.output import GAP, Cell, as_text


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[Cell]]
    prose: bool = False
    """It holds sentences, which a terminal should fold."""


Block = Table | list[Cell]
"""A table, or the parts of one line."""


def without_empty(headers: list[str], rows: list[list[Cell]], prose: bool = False) -> Table:
    """Drops empty columns. Empty cells become "-", except in the last column, so awk works."""
    kept = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    filled = [[row[i] or ("" if i == kept[-1] else "-") for i in kept] for row in rows]
    return Table([headers[index] for index in kept], filled, prose)


def show(blocks: Sequence[Block]) -> None:
    console = output.console()
    for block in blocks:
        if not isinstance(block, Table):
            output.say(*block)
        elif block.prose and console.is_terminal:
            console.print(output.grid(block.headers, block.rows))
        else:
            output.table(block.headers, block.rows)


@contextmanager
def live() -> Iterator[Callable[[Sequence[Block]], None]]:
    """Yields a function that shows a new view. A pipe gets each view that has changed."""
    console = output.console()
    if console.is_terminal:
        with Live(console=console, auto_refresh=False) as display:
            yield lambda blocks: display.update(_fitted(blocks, console.height), refresh=True)
        return
    last: Sequence[Block] = ()

    def append(blocks: Sequence[Block]) -> None:
        nonlocal last
        if blocks != last:
            show([["---"], *blocks] if last else blocks)
            last = blocks

    yield append


def _fitted(blocks: Sequence[Block], height: int) -> RenderableType:
    """Shortens the longest tables, so that the lines after them stay on the screen."""
    sizes = [len(block.rows) for block in blocks if isinstance(block, Table)]
    room = height - 1 - len(blocks)

    def lines(most: int) -> int:
        return sum(min(size, most + 1) for size in sizes)

    most = max((n for n in range(1, height) if lines(n) <= room), default=1)
    parts: list[RenderableType] = []
    for block in blocks:
        if not isinstance(block, Table):
            parts.append(Text.assemble(*map(as_text, block)))
            continue
        rows = block.rows[:most] if len(block.rows) > most + 1 else block.rows
        parts.append((output.grid if block.prose else _cropped)(block.headers, rows))
        if hidden := len(block.rows) - len(rows):
            parts.append(output.styled(f"… and {hidden} more", "dim"))
    return Group(*parts)


def _cropped(headers: list[str], rows: list[list[Cell]]) -> RenderableType:
    """One line for each row, cut off at the edge of the screen."""
    lines = [
        [output.styled(h, "bold") for h in headers],
        *(list(map(as_text, row)) for row in rows),
    ]
    widths = [max(cell.cell_len for cell in column) + GAP for column in zip(*lines, strict=True)]
    cropped = []
    for line in lines:
        padded = (cell + " " * (w - cell.cell_len) for cell, w in zip(line, widths, strict=True))
        cropped.append(Text.assemble(*padded, no_wrap=True, overflow="ellipsis"))
        cropped[-1].rstrip()
    return Group(*cropped)
