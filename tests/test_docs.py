"""The docs' Python and YAML blocks run, their commands parse, and their links lead somewhere."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer

from sayso import Agent
from sayso.cli.main import app
from sayso.loading import load_agents, require_sound
from sayso.sandbox.model import Move
from sayso.sandbox.scripts import call_what_is_typed
from tests.harness.cast import OPS
from tests.harness.thread import Thread
from tests.harness.waiting import until

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
agent = Agent("ops", model="scripted", approvers="@sre", channel=OPS)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def marked(page):
    return pytest.param(page, id=page.name, marks=[pytest.mark.ecosystem] * (page.name == "frameworks.md"))


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if blocks(page, "python")])
def test_python_blocks(page, stack, tmp_path, monkeypatch):
    stack.sandbox.script = lambda _: Move("Done.")
    monkeypatch.setenv("SAYSO_URL", stack.url)
    monkeypatch.setenv("SAYSO_TOKEN", stack.token())
    (source := tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    names = runpy.run_path(str(source))
    require_sound(value for value in names.values() if isinstance(value, Agent))
    for test in (value for name, value in names.items() if name.startswith("test_")):
        test()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_yaml_json_commands_and_links(page, tmp_path):
    for block in blocks(page, "yaml"):
        (path := tmp_path / "sayso.yml").write_text(block)
        assert load_agents(str(path))
    assert all(map(json.loads, blocks(page, "json")))
    for line in re.findall(r"^sayso (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("sayso", words)
    for target, _, anchor in (link.partition("#") for link in re.findall(r"]\((?!http)([^)]+)\)", page.read_text())):
        linked = page.parent / target
        assert linked.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower()


@pytest.mark.parametrize(
    ("example", "said"),
    [
        ("question", "Which region?"),
        ("event", "deploy\ncommit\nabc123"),
        ("midway", "salaries holds pay"),
        ("sub_agent", "kill_query\npid\n42"),
        ("review", "send_reply needs approval"),
        ("client_tool", "locate waits for a client"),
    ],
)
def test_each_pause_example_pauses_at_the_message_in_its_docstring(launch, example, said):
    stack = launch(f"examples.pauses.{example}:agent")
    stack.sandbox.script = call_what_is_typed
    stack.workspace.groups["S0LEADS"].handle = "dba" if example == "sub_agent" else "leads"
    message = re.search(r"^@sayso .*", (ROOT / f"examples/pauses/{example}.py").read_text(), re.MULTILINE)[0]
    thread = Thread(stack, stack.R.say(OPS, message), None)
    thread.says(said)
    until(lambda: thread.status == "waiting")
