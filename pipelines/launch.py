"""Runs jobs side by side on this machine."""

import os
import shlex
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from pipelines.job import Job
from pipelines.machine import capacity, gpus
from pipelines.run_folder import LOG
from pipelines.store import Busy
from pipelines.tables import printable

POLL_SECONDS = 0.1
GRACE_SECONDS = 10  # for a run that is told to stop
# Processes with several threads each slow one another several-fold.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}


def launch(jobs: Sequence[Job], at_once: int | None = None) -> list[Job]:
    """Run every job, by default as many at once as the machine holds. Returns those that failed."""
    if not jobs:
        return []
    cards = gpus()
    widest = max(job.devices or len(cards) or 1 for job in jobs)
    at_once = min(at_once or capacity(widest), len(jobs))
    print(f"{len(jobs)} to run, {at_once} at once; each writes to {LOG} in its folder", flush=True)
    queue, failed = list(jobs), []
    running: list[Process] = []
    with _deferred_signals() as signals:
        try:
            while (queue or running) and not signals:
                for process in [p for p in running if p.has_ended()]:
                    running.remove(process)
                    process.conclude()
                    if process.status == Busy.STATUS and _awaited(process.job):
                        queue.insert(0, process.job)
                    elif process.status:
                        failed.append(process.job)
                if len(running) < at_once and (job := next(filter(_is_ready, queue), None)):
                    # Waiting costs less than starting again, unless another job wants the core.
                    crowded = len(queue) + len(running) > at_once
                    queue.remove(job)
                    dealt = _least_used(cards, running)[: job.devices or 0]
                    running.append(Process(job, dealt, alone=at_once == 1, give_way=crowded))
                else:
                    time.sleep(POLL_SECONDS)
        finally:
            _stop(running, signals)
    return failed


class Process:
    """A job that has started. It leads a process group, so that its children end with it."""

    def __init__(self, job: Job, cards: list[str], alone: bool, give_way: bool) -> None:
        self.job, self.cards, self._log = job, cards, job.folder.path / LOG
        self._start = time.monotonic()
        settings = {"PYTHONUNBUFFERED": "1"} | ({} if alone else ONE_THREAD)
        settings |= {"CUDA_VISIBLE_DEVICES": ",".join(cards)} if cards else {}
        job.folder.mark("started")
        self._say("started" + (f" on GPU {','.join(cards)}" if cards else ""))
        with self._log.open("ab", buffering=0) as log:
            log.write(os.fsencode(f"$ {shlex.join(job.command)}\n"))
            self._child = subprocess.Popen(
                [*job.command, *(["--give-way"] if give_way else [])],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | settings,
                start_new_session=True,
            )

    @property
    def status(self) -> int:
        return self._child.returncode

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def send(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(self._child.pid, number)

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self._child.wait()

    def conclude(self) -> None:
        """End what the run left running, and say how it went."""
        self.kill()
        took = timedelta(seconds=round(time.monotonic() - self._start))
        if self.status == 0:
            self._say(f"done in {took}")
        elif self.status == Busy.STATUS and (key := _awaited(self.job)):
            self._say(f"gives way while another run makes {key}")
        else:
            reason = self._reason()
            self.job.folder.mark("failed", reason)
            self._say(f"FAILED after {took}: {reason}; see {self._log}")

    def _reason(self) -> str:
        if (record := self.job.folder.record()) and record.state == "failed":
            return record.detail
        if self.status == -signal.SIGKILL:
            return "killed, perhaps for want of memory, which a lower --jobs saves"
        if self.status < 0:
            return signal.strsignal(-self.status) or f"signal {-self.status}"
        last = self._log.read_text("utf-8", "replace").strip().splitlines()[-1]
        return f"exit status {self.status}" + ("" if last.startswith("$ ") else f": {last}")

    def _say(self, news: str) -> None:
        print(printable(f"{time.strftime('%H:%M:%S')} {self.job.name}: {news}"), flush=True)


def _awaited(job: Job) -> str | None:
    """The key for which a job gave way."""
    record = job.folder.record()
    return record.detail if record and record.state == "waiting" else None


def _is_ready(job: Job) -> bool:
    return not ((key := _awaited(job)) and job.store.is_busy(key))


def _least_used(cards: list[str], running: list[Process]) -> list[str]:
    uses = Counter(card for process in running for card in process.cards)
    return sorted(cards, key=uses.__getitem__)


def _stop(running: list[Process], signals: list[int]) -> None:
    """Ask the processes to end, and kill them after the grace or at a second signal."""
    for process in running:
        process.send(signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline and len(signals) < 2:
        if all(process.has_ended() for process in running):
            break
        time.sleep(POLL_SECONDS)
    for process in running:
        process.kill()


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collects requests to stop, and obeys on leaving: an exception could orphan a new process."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])
