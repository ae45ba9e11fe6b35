"""Which rows each open tab has before it, so that no two are given the same."""

import threading
import time
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import islice

#: A silent tab loses its rows after this long. Browsers slow a hidden one to a call a minute.
LEASE_SECONDS = 180.0


@dataclass
class Tab:
    """``struck`` are rows that were left out of a grid, which are asked about next.

    ``asked`` is the row of the Label view, which is still there after a visit to another view.
    """

    seen: float = 0.0
    shown: list[int] = field(default_factory=list)
    asked: list[int] = field(default_factory=list)
    struck: list[int] = field(default_factory=list)
    skipped: set[int] = field(default_factory=set)


class Tabs:
    """The open tabs, by the random name that each gives itself."""

    def __init__(self) -> None:
        self._tabs: dict[str, Tab] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._tabs)

    def visit(self, name: str) -> Tab:
        with self._lock:
            now = time.monotonic()
            tab = self._tabs.setdefault(name, Tab())
            tab.seen = now
            self._tabs = {
                key: one for key, one in self._tabs.items() if now - one.seen < LEASE_SECONDS
            }
            return tab

    def leave(self, name: str) -> None:
        with self._lock:
            self._tabs.pop(name, None)

    def deal(self, tab: Tab, rows: Iterable[int], n: int, unless: Container[int] = ()) -> list[int]:
        """Swap what ``tab`` has for the first ``n`` of ``rows`` that no other tab has."""
        with self._lock:
            taken = self.held_by_others(tab)
            tab.shown = list(islice((r for r in rows if r not in taken and r not in unless), n))
            return tab.shown

    def held_by_others(self, tab: Tab) -> set[int]:
        with self._lock:
            return {row for other in self._tabs.values() if other is not tab for row in other.shown}

    def passed_over(self) -> set[int]:
        """The rows that the queue should do without: those on a screen, and those skipped."""
        with self._lock:
            tabs = self._tabs.values()
            return {row for tab in tabs for row in (*tab.shown, *tab.asked, *tab.skipped)}
