"""The MCP servers that tests use."""

import json
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent.parent
PODS = [sys.executable, str(TESTS / "mcp_server.py")]
GIT = [sys.executable, "-m", "mcp_server_git"]
FILESYSTEM = [str(TESTS / "node/node_modules/.bin/mcp-server-filesystem")]


def served(folder):
    path = folder / "served"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def new_repository(path):
    path.mkdir()
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "init", "-q", "-b", "main"], cwd=path, check=True)
    subprocess.run(["git", *identity, "commit", "-q", "--allow-empty", "-m", "First"], cwd=path, check=True)
    return path
