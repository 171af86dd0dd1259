"""Sayso's own processes, started as a deployment would start them."""

import sys
from collections.abc import Mapping
from pathlib import Path

from sayso.local.process import Child, accepts


class Service(Child):
    """`sayso web` or `sayso worker`."""

    def __init__(self, role: str, environment: Mapping[str, str], log: Path, cwd: Path | None = None) -> None:
        self._role, self._port = role, environment.get("PORT")
        self._log_start = log.stat().st_size if log.exists() else 0
        # -P keeps the working directory's agent.py or jobs.py from shadowing anything.
        super().__init__([sys.executable, "-P", "-m", "sayso", role], log, env=environment, cwd=cwd)

    def wait_ready(self) -> None:
        self.wait_until(lambda: f"{self._role}.ready".encode() in self.log.read_bytes()[self._log_start :])
        if self._role == "web":
            self.wait_until(lambda: accepts(int(self._port or 3000)))
