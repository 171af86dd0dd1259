"""The real `sayso` command in a process of its own, forked from one that has the libraries loaded already."""

import multiprocessing
import os
import signal
import sys
import threading
from dataclasses import dataclass

from tests.harness.waiting import until

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "pytest",
        "cel",
        "sayso.web",
        "sayso.cli.main",
        "sayso.jobs.worker",
        "sayso.agent.model_client",
        "sayso.client",
        "jsonschema",
    ]
)


@dataclass
class Finished:
    code: int
    out: str
    err: str


class Process:
    def __init__(self, argv, env, stem, *, before=None, stdin=""):
        """`before` is called in the new process first, which is how a test plants a fault in it."""
        self.argv = argv
        self.out, self.log, source = (stem.with_suffix(suffix) for suffix in (".out", ".log", ".in"))
        source.write_text(stdin)
        self.log.touch()
        self._process = _forks.Process(target=_main, args=(argv, env, (source, self.out, self.log), before))
        self._process.start()
        self.pid = self._process.pid

    @property
    def alive(self):
        return self._process.is_alive()

    def wait_ready(self):
        until(lambda: f"{self.argv[0]}.ready" in self.log.read_text() or not self.alive)
        assert self.alive, self.log.read_text()

    def finish(self, timeout=60):
        self._process.join(timeout)
        assert not self.alive, f"{self.argv} is still running"
        return Finished(self._process.exitcode, self.out.read_text(), self.log.read_text())

    def signal(self, number):
        if self.alive:
            os.kill(self.pid, number)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.finish()

    def kill(self):
        self.signal(signal.SIGKILL)
        self._process.join()


def _main(argv, env, streams, before):
    from sayso.cli.main import app

    threading.Thread(target=_die_with_parent, daemon=True).start()
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin = os.fdopen(0, closefd=False)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(streams[0].parent)
    if before:
        before()
    app(argv, prog_name="sayso")


def _die_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)
