"""The files that a deployment rests on agree with the code."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import yaml

from sayso.bot.commands import COMMAND
from sayso.sandbox.api import SCOPES
from tests.harness.waiting import until

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
MANIFEST = yaml.safe_load((ROOT / "manifest.yml").read_text())
EVENT_SCOPES = {"app_mention": {"app_mentions:read"}, "message.im": {"im:history"}, "app_home_opened": set()}


def test_the_manifest_has_exactly_the_scopes_events_and_commands_that_the_code_uses():
    code = "".join(path.read_text() for path in (ROOT / "bot").glob("*.py"))
    methods = set(re.findall(r'"((?:auth|chat|views|users|usergroups|conversations|assistant)\.[a-zA-Z.]+)"', code))
    events = {"message.im" if name == "message" else name for name in re.findall(r'@app.event\("(\w+)"\)', code)}
    scopes = {"commands"}.union(*(SCOPES[method] for method in methods), *(EVENT_SCOPES[event] for event in events))
    assert set(MANIFEST["oauth_config"]["scopes"]["bot"]) == scopes
    assert set(MANIFEST["settings"]["event_subscriptions"]["bot_events"]) == events
    assert [command["command"] for command in MANIFEST["features"]["slash_commands"]] == [COMMAND]


def test_the_procfile_works_as_it_stands(launch, new_database):
    stack = launch("tests.test_startup:agent", roles=(), database_url=new_database("template0"))
    commands = dict(line.split(": ") for line in (ROOT / "Procfile").read_text().splitlines())
    # Every address would be open to other machines, which a test has no need of.
    commands["web"] = commands["web"].replace("HOST=0.0.0.0 ", "HOST=127.0.0.1 ")
    options = {"env": stack.env | {"PATH": f"{BIN}:{stack.env['PATH']}"}, "cwd": ROOT, "shell": True}
    subprocess.run(commands["release"], check=True, **options)
    processes = [
        subprocess.Popen(f"exec env {commands[role]}", stderr=subprocess.PIPE, text=True, **options)
        for role in ("web", "worker")
    ]
    try:
        for process in processes:
            assert any(".ready" in line for line in process.stderr)
        stack.wait_for_web()
        assert stack.ask().finish() == []
    finally:
        for process in processes:
            process.terminate()
            process.communicate(timeout=30)
    assert processes[1].returncode == 0


def test_the_wheel_holds_every_source_file(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name in ("agent", "bot", "jobs", "sayso"):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    links = {f"sayso/{name}" for name in ("agent", "bot", "jobs")}
    expected = {str(path.relative_to(source)) for path in source.rglob("*") if not path.is_dir()} - links
    for name in ("pyproject.toml", "README.md", "LICENSE", "manifest.yml", "Procfile"):
        shutil.copy(ROOT / name, source)
    subprocess.run([BIN / "uv", "build", "--quiet", "--wheel", "--python", sys.executable], cwd=source, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    assert packed == {name if name.startswith("sayso/") else f"sayso/{name}" for name in expected}


def test_importing_an_agent_loads_nothing_heavy():
    check = "import sys; from sayso import Agent; print({'openai', 'sqlalchemy', 'slack_sdk', 'rq'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "set()\n"


def test_the_demo_plays_its_story_and_leaves_no_process_behind():
    demo = psutil.Popen([BIN / "sayso", "demo", "--auto"], stdout=subprocess.PIPE, text=True)
    demo.stdout.readline()
    children = demo.children(recursive=True)
    assert "shown and approved" in demo.communicate(timeout=120)[0]
    assert (demo.returncode, len(children) > 3) == (0, True)
    until(lambda: not any(map(is_running, children)))


def test_a_killed_demo_leaves_no_process_behind():
    with psutil.Popen([BIN / "sayso", "demo"], stdout=subprocess.PIPE, text=True) as demo:
        assert any("Open the sandbox" in line for line in demo.stdout)
        children = demo.children(recursive=True)
        assert "postgres" in {child.name() for child in children}
        demo.kill()
    until(lambda: not any(map(is_running, children)))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
