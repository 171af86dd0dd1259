"""Waits on a condition, never for a time."""

import time


def until(condition, timeout=25):
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition did not hold within {timeout} seconds.")
        time.sleep(0.01)
    return found
