"""Tables and bars for the terminal."""

import sys
from collections.abc import Iterator

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from secagg_bench.base.terminal import escaped


class PlainConsole(Console):
    """Names are printed as they are, never as markup or as control codes."""

    def __init__(self) -> None:
        width = None if sys.stdout.isatty() else 140
        super().__init__(markup=False, emoji=False, highlight=False, width=width)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterator[Segment]:
        for text, style, control in super().render(renderable, options):
            yield Segment(text if control else escaped(text), style, control)
