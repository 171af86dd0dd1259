"""Lengths of time as people write them."""

import re
from datetime import timedelta

Duration = timedelta | str

_UNITS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_SPELLINGS = {"hr": 3_600, "hrs": 3_600, "min": 60, "mins": 60, "sec": 1, "secs": 1, "ms": 0.001} | {
    spelling: size for unit, size in _UNITS.items() for spelling in (unit[0], unit, f"{unit}s")
}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_LONGEST = 3_650 * _UNITS["day"]


def seconds(duration: Duration) -> float:
    """Reads a timedelta, or text such as "90s", "4h" and "1 hour 30 min"."""
    if isinstance(duration, timedelta):
        total = duration.total_seconds()
    else:
        text = str(duration).strip().lower()
        parts = _PART.findall(text)
        if not parts or _PART.sub("", text) or any(unit not in _SPELLINGS for _, unit in parts):
            raise ValueError(f'{duration!r} is not a duration: write a number and a unit, such as "90s" or "4h"')
        total = sum(float(count) * _SPELLINGS[unit] for count, unit in parts)
    if not 0 < total <= _LONGEST:
        raise ValueError(f"{duration!r} must be longer than zero and at most ten years")
    return total


def spoken(total: float) -> str:
    """Names a duration in the largest unit that holds it exactly: "90 seconds", "4 hours"."""
    unit = next((unit for unit, size in _UNITS.items() if unit != "week" and total % size == 0), "second")
    count = total / _UNITS[unit]
    return f"{count:g} {unit}{'' if count == 1 else 's'}"
