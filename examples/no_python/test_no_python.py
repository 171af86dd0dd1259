import os
import sys
from pathlib import Path

import pytest

from sayso.testing import Trial, use
from tests.harness.mcp import new_repository

pytestmark = pytest.mark.ecosystem


def test_the_rules_in_the_file(tmp_path, monkeypatch):
    repository = {"repo_path": str(root := new_repository(tmp_path / "repository"))}
    monkeypatch.setenv("REPOSITORY", str(root))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    branches = [use("git_create_branch", branch_name=name, **repository) for name in ("agent/try", "release")]
    with Trial(Path(__file__).with_name("sayso.yml")) as trial:
        run = trial.ask(use("git_reset", **repository), *branches)
        assert run.card().args["branch_name"] == "release"
        run.card().deny("Not on a Friday.")
        reset, allowed, denied = run.finish()
    assert ("Nobody resets" in reset, "Created branch" in allowed, "Friday" in denied) == (True, True, True)
    assert sorted(path.name for path in (root / ".git/refs/heads").iterdir()) == ["agent", "main"]
