"""Background traffic that counts every outcome and never retries."""

import http.client
import re
import time
from collections import Counter
from collections.abc import Callable
from itertools import count
from threading import Event, Thread
from typing import Self

from . import LOOPBACK, SITE
from .canonry import Proxy
from .nginx import PAGE
from .process import output_of, wait_until
from .visitor import Visitor

CLIENTS = 8
MAX_SECONDS = 120
Outcome = int | str


def home_page(visitor: Visitor) -> Outcome:
    answer = visitor.get(f"{SITE}/")
    return "wrong body" if answer.status == 200 and answer.body != PAGE else answer.status


class Load:
    """Half of the clients keep their connection; the others open a new one every few requests."""

    def __init__(
        self, visitor: Callable[[], Visitor], request: Callable[[Visitor], Outcome] = home_page
    ) -> None:
        self.request = request
        self.history: list[Outcome] = []
        self.done = Event()
        self.threads = [
            Thread(target=self._run, args=(visitor(), number % 2 == 0)) for number in range(CLIENTS)
        ]

    def __enter__(self) -> Self:
        for thread in self.threads:
            thread.start()
        self.let_pass(50)
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        for thread in self.threads:
            thread.join()

    def _run(self, visitor: Visitor, keep_alive: bool) -> None:
        deadline = time.monotonic() + MAX_SECONDS
        with visitor:
            for number in count():
                if self.done.is_set() or time.monotonic() > deadline:
                    return
                try:
                    self.history.append(self.request(visitor))
                except (OSError, http.client.HTTPException) as error:
                    self.history.append(type(error).__name__)
                    visitor.close()
                if not keep_alive and number % 4 == 0:
                    visitor.close()

    def let_pass(self, requests: int) -> set[Outcome]:
        """Waits for that many more requests, and returns their outcomes."""
        start = len(self.history)
        wait_until(lambda: len(self.history) >= start + requests, f"{requests} more requests")
        return set(self.history[start:])

    @property
    def failures(self) -> Counter[Outcome]:
        return Counter(outcome for outcome in self.history if outcome != 200)


def h2load(proxy: Proxy, *arguments: str) -> dict[str, int]:
    """Runs h2load over HTTP/2, and counts the classes of status and the requests that had none."""
    printed = output_of("h2load", f"--connect-to={LOOPBACK}:{proxy.ports['https']}", *arguments)
    assert "Application protocol: h2\n" in printed, printed
    counts = re.findall(r"(\d+) (\dxx|errored|timeout)\b", printed)
    return {outcome: int(number) for number, outcome in counts if number != "0"}
