"""The one tool that every contestant runs. It only notes when it started."""

import os
import time


def restart(service: str, replicas: int) -> str:
    """Restart a service."""
    started = time.monotonic()
    with open(os.environ["BENCH_LEDGER"], "a") as ledger:  # noqa: PTH123
        ledger.write(f"{service} {started} {os.getpid()}\n")
    return "restarted"
