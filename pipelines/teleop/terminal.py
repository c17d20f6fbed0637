"""Takes a terminal over, and gives it back as it was."""

import os
import re
import select
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from vtdata.errors import require

ENTER, LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l"
SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|O.)")  # an arrow must not read as its last letter
SPELLED = {" ": "space", "\r": "enter", "\n": "enter"}
CTRL_C = "\x03"


def has_terminal() -> bool:
    return os.name == "posix" and sys.stdin.isatty() and sys.stdout.isatty()


@contextmanager
def full_screen() -> Iterator[None]:
    """A screen of its own, on which keys arrive at once and are not echoed.

    Ctrl-C arrives as a key too, so that it cannot overtake those that were pressed before it.
    """
    require(
        has_terminal(),
        "teleop needs a POSIX terminal as its input and output (over ssh, use ssh -t), "
        "or a file of keys to replay, as keys=FILE",
    )
    import termios
    import tty

    def restore() -> None:
        with suppress(termios.error, OSError):  # the terminal may be gone
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, settings)
            print(LEAVE, end="", flush=True)

    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            before = signal.signal(number, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, number, before)
        settings = termios.tcgetattr(sys.stdin)
        stack.callback(restore)
        tty.setraw(sys.stdin)
        print(ENTER, end="", flush=True)
        yield


def typed() -> Iterator[list[str]]:
    """Each time it is asked, the keys pressed since the last time."""
    while True:
        text = ""
        if select.select([sys.stdin], [], [], 0)[0]:
            text = os.read(sys.stdin.fileno(), 4096).decode("ascii", "ignore") or CTRL_C
        text, interrupted, _ = SEQUENCE.sub("", text).lower().partition(CTRL_C)
        yield [SPELLED.get(key, key) for key in text]
        if interrupted:
            raise KeyboardInterrupt


def show(lines: Sequence[str]) -> None:
    print("\x1b[H" + "\x1b[K\r\n".join(lines) + "\x1b[J", end="", flush=True)
