"""`sayso mcp`, with the official client."""

import asyncio
import re
import sys

import mcp
import pytest

from sayso import Agent, Allow
from sayso.local.process import accepts, free_port
from tests.harness.cast import OPS
from tests.harness.mcp import FILESYSTEM, GIT, PODS, new_repository, served
from tests.harness.thread import shows
from tests.harness.waiting import until

agent = Agent("gate", approvers="@sre", channel=OPS, rules=[Allow(tools=["*.get", "git_status"])])


def over_stdio(env, command, wait="1.5"):
    argv = ["-m", "sayso", "mcp", "--wait", wait, "--", *map(str, command)]
    return mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=argv, env=env))


def access(stack):
    return {"SAYSO_URL": stack.url, "SAYSO_TOKEN": stack.token()}


def text(result):
    return "\n".join(part.text for part in result.content)


async def pending_id(client, name, args):
    async with asyncio.timeout(25):
        while not (found := re.search(r"call_\w{24}", said := text(await client.call_tool(name, args)))):
            assert said.startswith("PENDING")
    return found[0]


async def outcome(client, name, args):
    async with asyncio.timeout(25):
        while text(result := await client.call_tool(name, args)).startswith("PENDING"):
            pass
    return text(result)


def test_a_call_is_pending_then_collected_and_a_resent_call_is_the_same_call(stack, tmp_path):
    progress, web = [], {"name": "web"}

    async def on_progress(_done, _total, message):
        progress.append(message)

    async def session():
        async with over_stdio(access(stack) | {"KEY": "passed"}, [*PODS, tmp_path]) as client:
            assert [tool.name for tool in (await client.list_tools()).tools][-1] == "sayso_result"
            assert [await outcome(client, "pods.get", web) for _ in range(2)] == ["pods.get web passed"] * 2
            assert (await client.call_tool("pods.delete", web, progress_callback=on_progress)).is_error
            call_id = await pending_id(client, "pods.delete", web)
            assert await pending_id(client, "pods.delete", web) == call_id
            stack.A.click(stack.card_of(call_id), "Edit")
            stack.A.submit({"name": "db"})
            collected = await outcome(client, "sayso_result", {"id": call_id})
            assert collected == 'A edited the arguments to {"name": "db"}.\npods.delete db passed'
            assert await outcome(client, "pods.delete", web) == collected
            stack.A.click(stack.card_of(await pending_id(client, "pods.delete", {"name": "x"})), "Deny")
            stack.A.submit({"Reason": "keep x"})
            assert "keep x" in await outcome(client, "pods.delete", {"name": "x"})

    asyncio.run(session())
    assert "waits for approval" in progress[0]
    assert served(tmp_path) == [["pods.get", web]] * 2 + [["pods.delete", {"name": "db"}]]


def test_a_disconnect_neither_cancels_nor_repeats_an_approved_call(stack, tmp_path):
    env, slow = access(stack), {"name": "slow"}

    async def session(action):
        async with over_stdio(env, [*PODS, tmp_path], "0.2") as client:
            return await action(client)

    call_id = asyncio.run(session(lambda client: pending_id(client, "pods.delete", slow)))
    stack.A.click(card := stack.card_of(call_id), "Approve")
    env["KEY"] = "of another cluster"
    assert asyncio.run(session(lambda client: pending_id(client, "pods.delete", slow))) != call_id
    assert not served(tmp_path)
    del env["KEY"]
    asyncio.run(session(lambda _: asyncio.to_thread(until, lambda: served(tmp_path))))
    (tmp_path / "go").touch()
    shows(card, "Done")
    assert "pods.delete slow" in asyncio.run(session(lambda client: outcome(client, "pods.delete", slow)))
    assert len(served(tmp_path)) == 1


def test_over_http_and_while_sayso_is_away(launch, tmp_path):
    stack, port = launch(), free_port()
    stack.spawn("mcp", "--port", str(port), *PODS, str(tmp_path), env=access(stack))
    until(lambda: accepts(port))

    async def get():
        async with mcp.Client(f"http://127.0.0.1:{port}/mcp") as client:
            return await outcome(client, "pods.get", {"name": "web"})

    assert asyncio.run(get()) == "pods.get web"
    stack.kill("web")
    assert "could not be reached" in asyncio.run(get())
    assert len(served(tmp_path)) == 1


@pytest.mark.ecosystem
@pytest.mark.parametrize("server", ["git", "filesystem"])
def test_in_front_of_the_official_servers(stack, tmp_path, server):
    root = new_repository(tmp_path / "repository")
    command, name, args, made = {
        "git": (GIT, "git_create_branch", {"repo_path": str(root), "branch_name": "fix"}, ".git/refs/heads/fix"),
        "filesystem": ([*FILESYSTEM, root], "write_file", {"path": str(root / "a.txt"), "content": "hi"}, "a.txt"),
    }[server]

    async def session():
        async with over_stdio(access(stack), command) as client:
            await client.list_tools()
            card = stack.card_of(await pending_id(client, name, args))
            assert not (root / made).exists()
            stack.A.click(card, "Approve")
            await outcome(client, name, args)

    asyncio.run(session())
    assert (root / made).exists()
