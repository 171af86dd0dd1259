import pytest

from examples.rollback.agent import agent, git
from sayso.testing import Trial, use

pytestmark = pytest.mark.ecosystem


def test_a_commit_that_lands_during_the_wait_asks_again_with_its_own_diff(tmp_path, monkeypatch):
    def release(version):
        (tmp_path / "release").write_text(f"{version}\n")
        git("add", "release")
        git("commit", "-m", version)

    monkeypatch.setenv("REPOSITORY", str(tmp_path))
    git("init", "-q")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    release("v1")
    release("v2")
    with Trial(agent) as trial:
        run = trial.ask(use("rollback"))
        card = run.card()
        assert "-v2\n+v1" in card.preview
        release("v3")
        card.approve()
        card = run.card()
        assert "The state changed" in card.note
        assert "-v3\n+v2" in card.preview
        card.approve()
        run.finish()
    assert (tmp_path / "release").read_text() == "v2\n"
