"""Tools from MCP servers."""

import json

import pytest

from sayso.local.process import Child, accepts, free_port
from tests.harness.mcp import FILESYSTEM, GIT, PODS, new_repository, served
from tests.harness.thread import shows, use

DELETE = use("pods_delete", name="web-1")


def start(launch, servers, rules=(), roles=("web", "worker")):
    stack = launch("sayso.yml", roles=(), env={"PODS_KEY": "k3y-of-the-pods"})
    agent = {"model": "scripted", "approvers": "@sre", "mcp": servers(stack.folder), "rules": list(rules)}
    (stack.folder / "sayso.yml").write_text(json.dumps({"agents": {"ops": agent}}))
    if roles:
        stack.start(*roles)
    return stack


def pods(folder):
    return {"pods": {"command": [*PODS, str(folder)], "env": {"KEY": "${PODS_KEY}"}, "read_only": "*_get"}}


def test_tools_ask_whatever_they_claim_and_are_validated_edited_and_ruled(launch):
    stack = start(launch, pods, [{"action": "forbid", "tools": "pods_*", "when": "args.name == 'db'"}])
    moves = [use("pods_delete", name=5), use("pods_delete", name="db"), use("pods_get", name="error"), DELETE]
    thread = stack.ask(*moves)
    card = thread.card()
    assert "name\nweb-1\nforce\nfalse" in card.words
    stack.deploy()
    stack.A.click(card, "Edit")
    assert "too long" in stack.A.submit({"name": "w" * 51})["name"]
    stack.A.submit({"force": "true"})
    thread.finish()
    (invalid,), (forbidden,), (failed,), (done,) = thread.plan.seen[-1].results
    assert ("not of type 'string'" in invalid, "forbids" in forbidden) == (True, True)
    assert (failed, done.endswith("pods.delete web-1 [secret]")) == ("The tool failed. pods.get error [secret]", True)
    assert served(stack.folder)[1:] == [["pods.delete", {"name": "web-1", "force": True}]]


def test_a_schema_that_changed_during_the_wait_asks_again(launch):
    stack = start(launch, pods)
    thread = stack.ask(DELETE)
    card = thread.card()
    stack.flag("tighter").touch()
    stack.A.click(card, "Approve")
    shows(card, "The tool changed")
    assert not served(stack.folder)
    stack.A.click(card, "Approve")
    thread.finish()
    assert len(served(stack.folder)) == 1


def test_a_server_that_dies_in_a_call_leaves_it_unknown_and_is_started_again(launch):
    stack = start(launch, pods)
    thread = stack.ask(use("pods_delete", name="die"), use("pods_get", name="web-1"))
    stack.A.click(thread.card(), "Approve")
    assert thread.finish() == ["pods.get web-1 [secret]"]
    assert ("Outcome unknown" in thread.card().words, len(served(stack.folder))) == (True, 2)


def test_an_approved_call_waits_for_an_http_server_to_come_back(launch, tmp_path):
    def serve():
        child = Child([*PODS, tmp_path, str(port)], tmp_path / "server.log")
        child.wait_until(lambda: accepts(port))
        return child

    port = free_port()
    server = serve()
    try:
        stack = start(launch, lambda _: {"pods": {"url": f"http://127.0.0.1:{port}/mcp"}})
        thread = stack.ask(DELETE)
        card = thread.card()
        server.kill()
        stack.A.click(card, "Approve")
        shows(card, "The MCP server pods did not answer")
        server = serve()
        assert thread.finish() == ["pods.delete web-1"]
    finally:
        server.kill()


def test_a_pattern_that_matches_nothing_or_a_dead_server_stops_the_worker(launch):
    stack = start(launch, pods, [{"action": "allow", "tools": "pod_*"}], roles=())
    assert "rule 1 (sayso.yml:1): `tools` holds 'pod_*', which matches no tool" in stack.cli("worker").err
    stack = start(launch, lambda _: {"pods": {"command": ["no-such-program"]}}, roles=())
    assert "The MCP server pods did not answer" in stack.cli("worker").err


@pytest.mark.ecosystem
def test_the_official_git_and_filesystem_servers(launch, tmp_path):
    repository = new_repository(tmp_path / "repository")
    servers = {
        "git": {"command": [*GIT, "--repository", str(repository)], "read_only": ["git_status"]},
        "files": {"command": [*FILESYSTEM, str(repository)], "tools": ["write_file"]},
    }
    stack = start(launch, lambda _: servers)
    write = use("write_file", path=str(repository / "notes.txt"), content="hello")
    branch = use("git_create_branch", repo_path=str(repository), branch_name="fix")
    thread = stack.ask(write, use("git_status", repo_path=str(repository)), branch)
    assert "read_file" not in (thread.card() and thread.plan.seen[0].tools)
    assert not (repository / "notes.txt").exists()
    stack.A.click(thread.card(), "Approve")
    stack.A.click(thread.card(1), "Edit")
    stack.A.submit({"branch_name": "hotfix"})
    thread.finish()
    assert "notes.txt" in thread.plan.seen[-1].results[1][0]
    assert sorted(path.name for path in (repository / ".git/refs/heads").iterdir()) == ["hotfix", "main"]
