"""Prints rows in columns. Every cell is plain text, whatever the cluster put in it."""

import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence

from reactor.model.text import printable

_MOST_WRAPPED = 200  # rows; wrapping costs a millisecond each


def print_table(
    title: str, headings: str, rows: Iterable[Sequence[object]], empty: str = ""
) -> None:
    cells = [[printable(str(cell), 2000) for cell in row] for row in rows]
    if not cells:
        if empty:
            print(f"{empty}\n")
        return
    is_wrapped = sys.stdout.isatty() and len(cells) <= _MOST_WRAPPED
    lines = (_wrapped if is_wrapped else _plain)(headings.split(","), cells)
    print("\n".join((*filter(None, [title]), *map(str.rstrip, lines), "")))


def _plain(names: list[str], cells: list[list[str]]) -> Iterator[str]:
    """A row stays on one line, for grep's sake."""
    widths = [max(map(len, column)) for column in zip(names, *cells, strict=True)]
    for row in (names, *cells):
        yield "  ".join(map(str.ljust, row, (*widths[:-1], 0)))


def _wrapped(names: list[str], cells: list[list[str]]) -> list[str]:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in names:
        table.add_column(name, no_wrap=name != names[-1], overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(width=max(shutil.get_terminal_size().columns, 100), highlight=False)
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()
