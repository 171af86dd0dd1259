"""An MCP server as an agent's definition names it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sayso.agent.durations import Duration, seconds
from sayso.agent.encoding import encode
from sayso.agent.people import Names


@dataclass(frozen=True)
class McpServer:
    """Its tools ask, whatever they claim of themselves. `${NAME}` in any text here is a secret from the environment."""

    name: str
    command: Sequence[str] = ()
    """For stdio: the program and its arguments."""
    url: str | None = None
    """For streamable HTTP."""
    env: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    tools: Names | None = None
    """Names or patterns of the tools to offer; all unless set."""
    read_only: Names = ()
    """Names or patterns of the tools that you know to change nothing. They run free."""
    prefix: str = ""
    """Put before each tool's name, to tell two servers' tools apart."""
    timeout: Duration = "10m"

    @property
    def identity(self) -> str:
        """Part of each tool's fingerprint, so that pointing the name at another server asks again."""
        return encode(["mcp", list(self.command), self.url, dict(self.env)])

    def faults(self) -> Iterator[str]:
        if bool(self.command) == bool(self.url) or isinstance(self.command, str):
            yield "it needs either `command`, a list of words, or `url`"
        try:
            seconds(self.timeout)
        except ValueError as error:
            yield f"`timeout`: {error}"
