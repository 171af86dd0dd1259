"""`sayso.yml`, and command tools."""

import json
import sys

import jsonschema
import pytest
import yaml

from sayso import Agent, Ask
from sayso.agent.errors import InvalidArguments, SetupError
from sayso.agent.policy import judge
from sayso.agent.rules import CallInfo
from sayso.config.schema import File
from sayso.loading import load_agents
from tests.harness.thread import use

SHOW = "import os, sys; print(sys.argv[1:], os.environ.get('KEY'), 'DATABASE_URL' in os.environ)"
CLEAN = f"""\
agents:
  ops:
    model: scripted
    instructions: |
      Be brief.
      Sei höflich.
    approvers: ["@sre"]
    self_approval: false
    ask_human: true
    commands:
      scale:
        argv: [{json.dumps(sys.executable)}, -c, "{SHOW}", "{{service}}", "--replicas={{replicas}}", "{{zones}}"]
        env: {{KEY: "${{SCALE_KEY}}"}}
        parameters:
          service: string
          replicas: {{type: integer, default: 2, maximum: 50}}
          zones: {{many: true, enum: [no, se], default: [no, se]}}
        rules:
          - {{action: allow, when: args.replicas < 2}}
          - {{action: ask, quorum: 1, expires: 4h}}
      nap:
        argv: [sleep, 30]
        timeout: 0.3s
        rules: [{{action: allow}}]
      fail:
        argv: [ls, /no/such/folder]
        read_only: true
"""
coded = Agent("coded", model="m", approvers="@sre")


@coded.tool(rules=[Ask(quorum=3)])
def refund(amount: int) -> None: ...


def load(tmp_path, content):
    (path := tmp_path / "sayso.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_agents(str(path))


def meaning(agent):
    tools = [(tool.name, tool.fingerprint, tool.rules, tool.read_only) for tool in agent.tools.values()]
    return (agent.instructions, agent.approvers, agent.self_approval, tools)


def test_an_agent_made_only_of_the_file(launch):
    stack = launch("sayso.yml", roles=(), env={"SCALE_KEY": "the-scale-key"})
    (stack.folder / "sayso.yml").write_text(CLEAN)
    stack.start()
    hostile = "web; touch $(pwd)/owned `id` {replicas}"
    thread = stack.ask(use("scale", service="-rf"), use("fail"), use("nap"), use("scale", service=hostile))
    stack.A.click(thread.card(1), "Approve")
    thread.finish()
    (option,), (failed,), (overran,), (done,) = thread.plan.seen[-1].results
    assert "service: cannot start with `-`" in option
    assert "exited with status" in failed
    assert ("outcome is unknown" in overran, "killed at its timeout" in overran) == (True, True)
    assert done == f"{[hostile, '--replicas=2', 'no', 'se']} [secret] False\n"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("quorum: 1", "quorum: '1'").replace("false", '"False"').replace("default: 2", 'default: "2"'),
        CLEAN.replace('["@sre"]', "'@sre'").replace("[no, se]", "['no', \"se\"]").replace("sleep, 30", 'sleep, "30"'),
    ],
    ids=["BOM and CRLF", "UTF-16", "quoted values", "quoted names"],
)
def test_how_the_file_was_saved_changes_nothing(tmp_path, saved):
    assert meaning(load(tmp_path, saved)["ops"]) == meaning(load(tmp_path, CLEAN)["ops"])


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (
            "quorum: 1",
            "qourum: 1",
            "sayso.yml:20: agents.ops.commands.scale.rules.1.qourum: there is no such key here; did",
        ),
        ("quorum: 1", "quorum: one", "sayso.yml:20: agents.ops.commands.scale.rules.1.quorum: Input should be a valid"),
        ("action: allow, when", "action: allow, quorum: 2, when", "quorum: does not go with `action: allow`"),
        ("expires: 4h", "expires: 4", "sayso.yml:20): `expires`: '4' is not a duration"),
        ("expires: 4h", "tools: scal", "sayso.yml:20): `tools` holds 'scal', which matches no tool"),
        ("ask_human: true", "model: again", "sayso.yml:9: agents.ops.model: appears twice"),
        ('["@sre"]', "[@sre]", 'write "@name" in quotes'),
        ('"{zones}"', '"{zone}"', "sayso.yml:11: agents.ops.commands.scale: tool `scale`: `argv` holds {zone}"),
        ("ask_human: true", "tools: {refnd: {rules: []}}", "sayso.yml:9: agents.ops.tools.refnd: the Python tools are"),
        ("ask_human: true", "rules: &a [*a]", "refers to itself"),
    ],
)
def test_an_error_says_where(tmp_path, old, new, error):
    with pytest.raises(SetupError) as raised:
        load(tmp_path, CLEAN.replace(old, new))
    assert error in str(raised.value)


def test_the_file_sets_the_rules_of_python_tools(tmp_path):
    content = (
        f"agents: {{coded: {{python: '{__name__}:coded', tools: {{refund: {{rules: [{{action: ask, quorum: 2}}]}}}}}}}}"
    )
    agent = load(tmp_path, content)["coded"]
    assert judge(agent, agent.tools["refund"], CallInfo("refund", {"amount": 1}, "U0R")).terms.quorum == 2


def test_the_json_schema_takes_the_file_and_refuses_an_unknown_key():
    jsonschema.validate(yaml.safe_load(CLEAN), File.model_json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(CLEAN.replace("quorum", "qourum")), File.model_json_schema())


@pytest.mark.parametrize(
    "argv",
    [
        ["{x}"],
        ["sh", "-c", "echo {x}"],
        ["sudo", "/bin/bash", "-ce", "echo {x}"],
        ["bash", "-c", "-o", "pipefail", "--", "echo {x}"],
        "ls {x}",
    ],
)
def test_a_parameter_is_never_a_program_or_shell_code(argv):
    (agent := Agent("ops")).command("run", argv, parameters={"x": {"type": "string"}})
    assert (agent.tools, len(agent.tool_faults)) == ({}, 1)


@pytest.mark.parametrize(
    ("word", "args"),
    [("{a}{b}", {"a": "", "b": "-f"}), ("-{a}{b}", {"a": "r", "b": "f"}), ("--{a}={b}", {"a": "exec", "b": "x"})],
)
def test_a_value_never_makes_an_option(word, args):
    (agent := Agent("ops")).command("run", ["ls", word], parameters={name: {"type": "string"} for name in "ab"})
    with pytest.raises(InvalidArguments, match="as an option"):
        agent.tools["run"].parameters.finalize(args)


def test_null_means_unset_and_model_options_keep_their_types(tmp_path):
    options = "model_options: {parallel_tool_calls: False, user: '123', temperature: 0.5, stop: [a b]}"
    agent = load(tmp_path, CLEAN.replace("ask_human: true", f"{options}\n    channel: null"))["ops"]
    assert agent.model_options == {"parallel_tool_calls": False, "user": "123", "temperature": 0.5, "stop": ["a b"]}
    assert agent.channel is None
