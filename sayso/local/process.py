"""Child processes that cannot outlive their parent, even if it is killed."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sayso.agent.errors import SaysoError

# The shell leaves a watcher on the parent's pipe and becomes the command. When the pipe closes, so does the group.
_TETHER = 'exec 3<&0 </dev/null; (trap "" TERM; read _ <&3; kill -{signal} 0) >/dev/null 2>&1 & exec "$@" 3<&-'


class Child:
    def __init__(self, argv: Sequence[str | Path], log: Path, stop: int = signal.SIGTERM, **options: Any) -> None:
        self.log, self._stop = log, stop
        script = _TETHER.format(signal=signal.Signals(stop).name.removeprefix("SIG"))
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", script, "sh", *map(str, argv)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def wait_until(self, ready: Callable[[], object], timeout: float = 90) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            if not self.alive or time.monotonic() > deadline:
                self.kill()
                raise SaysoError(f"{self.log.stem} did not start:\n{self.log.read_text(errors='replace')[-3000:]}")
            time.sleep(0.02)

    def stop(self, patience: float = 30) -> None:
        self.process.send_signal(self._stop)
        try:
            self.process.wait(patience)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.kill()

    def kill(self) -> None:
        """The watcher keeps the group's id in use until now, so this can reach nobody else's processes."""
        assert self.process.stdin
        if not self.process.stdin.closed:
            try:
                os.killpg(self.process.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            finally:
                self.process.wait()
                self.process.stdin.close()


def free_port() -> int:
    """Leaves the port in TIME_WAIT, so that for a minute the system gives it to nobody who does not name it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
