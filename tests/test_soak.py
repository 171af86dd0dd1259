"""The soak, in short."""

import pytest

from benchmarks.soak import soak


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_nothing_is_repeated_unapproved_or_lost():
    counts = soak(400)
    assert [counts[name] for name in ("approvals", "repeated", "unapproved", "lost")] == [400, 0, 0, 0]
    assert counts["kills"]
