"""The process behind a `Tracker`. It reads entries, one a line, and sees them into MLflow.

It reads without pause, so that the driver holds no backlog, and it never outstays the driver by
more than seconds, whatever MLflow does.
"""

import json
import os
import signal
import sys
import time
from _thread import interrupt_main
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from threading import Event, Thread, Timer
from typing import NoReturn

from gnnx.experiments.tracking import FAREWELL, Entry, patience, scrubbed

SECONDS_FOR_EACH_LEFT = 0.5
SECONDS_AFTER_INTERRUPT = 1.5
SECONDS_TO_CLOSE = 3
LONGEST_PAUSE = 120
TOO_SLOW = "MLflow did not answer in time."


class _Inbox:
    """The driver's lines. An end without a farewell means that it was interrupted or killed."""

    def __init__(self) -> None:
        self.lines: deque[str] = deque()
        self.ended, self._news = Event(), Event()
        Thread(target=self._read, daemon=True).start()

    def __iter__(self) -> Iterator[tuple[str, Entry]]:
        while True:
            self._news.clear()
            last = self.ended.is_set()
            while self.lines:
                group, fields = json.loads(self.lines.popleft())
                yield group, Entry(**fields)
            if last:
                return
            self._news.wait()

    def _read(self) -> None:
        for line in sys.stdin:
            if line == FAREWELL:
                self._end_within(patience() + SECONDS_FOR_EACH_LEFT * len(self.lines))
            elif line.endswith("\n"):
                self.lines.append(line)
                self._news.set()
        self._end_within(SECONDS_AFTER_INTERRUPT)

    def _end_within(self, seconds: float) -> None:
        self.ended.set()
        self._news.set()
        Timer(seconds, _give_up).start()


def _give_up() -> None:
    interrupt_main()
    time.sleep(SECONDS_TO_CLOSE)
    _exit(TOO_SLOW)


def _deliver(inbox: _Inbox) -> str | None:
    """Return why MLflow lacks something, if it does. While the driver runs, it tries again."""
    from gnnx.experiments.mlflow_writer import Writer, is_refusal

    writer, problem = Writer(os.environ["MLFLOW_TRACKING_URI"]), None
    try:
        for group, entry in inbox:
            pause = 1
            while True:
                try:
                    writer.write(group, entry)
                    break
                except Exception as error:
                    if is_refusal(error):
                        problem = _told(error)
                        break
                    if inbox.ended.is_set():
                        raise
                    inbox.ended.wait(pause := min(2 * pause, LONGEST_PAUSE))
    except KeyboardInterrupt:
        problem = TOO_SLOW
    except Exception as error:
        problem = _told(error)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        writer.close()
    except Exception as error:
        return problem or _told(error)
    return problem


def _told(error: BaseException) -> str:
    return scrubbed(f"{type(error).__name__}: {error}", os.environ["MLFLOW_TRACKING_URI"])[:2000]


def _exit(problem: str | None) -> NoReturn:
    """Unloading MLflow takes a third of a second, which the user would wait for."""
    with suppress(OSError):  # the driver may be gone
        os.write(1, (problem or "").encode(errors="replace"))
    os._exit(1 if problem else 0)


if __name__ == "__main__":
    sys.stdout = sys.stderr  # only the cause of a failure goes up the pipe
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        _exit(_deliver(_Inbox()))
    except KeyboardInterrupt:
        _exit(TOO_SLOW)
    except Exception as error:
        _exit(_told(error))
