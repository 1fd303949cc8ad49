"""A progress bar, which appears on a terminal once work has taken a while."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from commonscale.core.progress import listener

DELAY_SECONDS = 1.0
REDRAW_SECONDS = 0.1


class _Bar(threading.Thread):
    """Listens to progress, and draws it from a thread of its own so that the work never waits for the terminal."""

    state: tuple[str, int, int | None] = ("Working", 0, None)

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.finished = threading.Event()

    def __call__(self, label: str, done: int, total: int | None) -> None:
        self.state = label, done, total

    def run(self) -> None:
        if self.finished.wait(DELAY_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            shown = self.state
            task = bar.add_task(shown[0], total=shown[2])
            while not self.finished.wait(REDRAW_SECONDS):
                label, done, total = self.state
                if label != shown[0]:
                    bar.remove_task(task)
                    task, shown = bar.add_task(label, total=total), self.state
                bar.update(task, completed=done)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the progress of the enclosed work, if standard error is a terminal."""
    if sys.stderr.isatty():
        bar = _Bar()
        listener.set(bar)
        bar.start()
    try:
        yield
    finally:
        end_progress()


def end_progress() -> None:
    """Clear the bar before anything is printed."""
    if isinstance(bar := listener.get(), _Bar):
        bar.finished.set()
        bar.join()
