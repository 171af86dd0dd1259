"""Installed outside the checkout, beside a user's own agent.py and jobs.py, on the oldest and the newest Python."""

import subprocess
import sys
from pathlib import Path

import pytest

from sayso.local.programs import installed

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
OWN_TEST = """
import jobs
from agent import agent
from sayso.testing import Trial, use

with Trial(agent) as trial:
    run = trial.ask(use("scale", service="web", count=jobs.COUNT))
    run.card().approve()
    print(run.finish())
"""


@pytest.mark.ecosystem
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("version", "source"), [("3.11", "wheel"), ("3.13", "git")])
def test_the_demo_and_a_users_own_agent(tmp_path, version, source):
    def run(*argv):
        return subprocess.run(argv, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("git", "clone", "-q", ROOT, "clone")
    run(UV, "venv", "-q", "--python", installed(f"python={version}") / "python", "venv")
    package = f"git+file://{tmp_path}/clone"
    if source == "wheel":
        run(UV, "build", "-q", "--wheel", "--python", "venv/bin/python", "clone")
        package = next(tmp_path.glob("clone/dist/*.whl"))
    run(UV, "pip", "install", "-q", "--python", "venv/bin/python", "--constraint", ROOT / "constraints.txt", package)
    (tmp_path / "jobs.py").write_text("COUNT = 3\n")
    run("venv/bin/sayso", "init")
    assert "shown and approved" in run("venv/bin/sayso", "demo", "--auto")
    assert run("venv/bin/python", "-c", OWN_TEST) == "['web now runs 3 replicas.']\n"
    with subprocess.Popen(["venv/bin/sayso", "dev"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as dev:
        assert any("Open the sandbox" in line for line in dev.stdout)
        dev.terminate()
