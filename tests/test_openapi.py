"""Schemathesis drives the API from its own OpenAPI document."""

import subprocess
import sys
from pathlib import Path

import pytest

from sayso.sandbox.model import Move
from tests.harness.cast import OPS, A

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"


@pytest.mark.parametrize("rights", [("--event", "*"), ("--user", A)], ids=["program", "person"])
def test_no_input_gives_a_500_or_an_undocumented_answer(launch, rights):
    stack = launch("tests.test_pauses:agent")
    stack.sandbox.script = lambda _: Move("Done.")
    header = f"Authorization: Bearer {stack.token('--channel', OPS, *rights)}"
    argv = [Path(sys.executable).with_name("schemathesis"), "run", f"{stack.url}/openapi.json", "--header", header]
    argv += ["--checks", CHECKS, "--seed", "1", "--max-examples", "15", "--phases", "coverage,fuzzing,stateful"]
    argv += ["--exclude-operation-id", "follow_run", "--suppress-health-check", "all"]
    # A long poll on a call that waits would hold each example for up to a minute.
    (stack.folder / "schemathesis.toml").write_text('[parameters]\n"query.wait" = "0"\n')
    done = subprocess.run(argv, cwd=stack.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-6000:]
    assert stack.sql("SELECT 1 FROM sayso_calls")
