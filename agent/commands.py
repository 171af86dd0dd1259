"""Command tools: an argv list with typed parameters. There is no shell, and a value cannot become an option."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import Any

from sayso.agent import limits
from sayso.agent.context import Context
from sayso.agent.durations import spoken
from sayso.agent.encoding import Args, encode
from sayso.agent.errors import InvalidArguments, OutcomeUnknown, SaysoError, SetupError
from sayso.agent.schemas import SchemaParameters, schema_fault
from sayso.agent.secrets import expand, referenced
from sayso.agent.tool import Tool

_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}|\{(\w+)\}")
_INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER")
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish", "ash"}
_TIME_TO_KILL = 5


class CommandParameters(SchemaParameters):
    def __init__(self, argv: Sequence[str], properties: Mapping[str, Any]) -> None:
        required = [name for name, part in properties.items() if part.get("default") is None]
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        if fault := schema_fault(schema):
            raise SetupError([f"`parameters`: {fault}"])
        super().__init__(schema)
        self._argv, self.program = argv, argv[0]

    def finalize(self, args: Args) -> Args:
        self.argv(final := super().finalize(args))
        return final

    def argv(self, args: Mapping[str, Any]) -> list[str]:
        return [word for template in self._argv for word in _words(template, args)]


def command_tool(
    name: str,
    argv: Sequence[str],
    properties: Mapping[str, Any],
    env: Mapping[str, str],
    cwd: str | None,
    timeout: float,
    **options: Any,
) -> Tool:
    if faults := list(_faults(argv, properties)):
        raise SetupError(faults)
    parameters = CommandParameters(argv, properties)

    def run(values: Mapping[str, Any], context: Context) -> str:
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {name: expand(value, context.secret) for name, value in env.items()}
        environment["SAYSO_IDEMPOTENCY_KEY"] = context.idempotency_key
        return _run(parameters.argv(values), environment, cwd, timeout)

    return Tool(
        name=name,
        parameters=parameters,
        body=run,
        code=encode([argv, env, cwd]),
        timeout=timeout + _TIME_TO_KILL,
        secret_names=referenced(env.values()),
        **options,
    )


def _faults(argv: Sequence[str], properties: Mapping[str, Any]) -> Iterator[str]:
    if isinstance(argv, str) or not argv:
        yield "`argv` must be a list of words, starting with the program"
        return
    used = [name for word in argv for name in _names(word)]
    if _names(argv[0]):
        yield "the program, first in `argv`, cannot be a parameter"
    if any(map(_names, _up_to_the_script(argv))):
        yield 'a parameter cannot be part of a shell script; pass it after the script, and read it as "$1"'
    yield from (f"`argv` holds {{{name}}}, which is not a parameter" for name in used if name not in properties)
    yield from (f"the parameter `{name}` is not in `argv`" for name in properties if name not in used)


def _up_to_the_script(argv: Sequence[str]) -> Iterator[str]:
    """The words from a shell's `-c` to its script, which is the first after it that is not an option."""
    from_shell = dropwhile(lambda word: Path(word).name not in _SHELLS, argv)
    for previous, word in pairwise(dropwhile(lambda word: not re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word), from_shell)):
        yield word
        if not word.startswith(("-", "+")) and not re.fullmatch(r"[-+]\w*[oO]", previous):
            return


def _names(word: str) -> list[str]:
    return [name for _, name in _PLACEHOLDER.findall(word) if name]


def _words(template: str, args: Mapping[str, Any]) -> Iterator[str]:
    """A list that is a whole word gives a word for each item. `{{name}}` stands for the text `{name}`."""
    names = _names(template)
    if missing := [name for name in names if name not in args]:
        raise InvalidArguments({missing[0]: "is required"})
    is_list = len(names) == 1 and template == f"{{{names[0]}}}" and isinstance(args[names[0]], list)
    for values in ({names[0]: item} for item in args[names[0]]) if is_list else [args]:
        word = _fill(template, values)
        if "\0" in word:
            raise InvalidArguments({names[0]: "cannot hold a NUL character"})
        if names and word.startswith("-") and not re.match(r"-\w|--\w[\w-]*(=|$)|--?$", template):
            raise InvalidArguments({names[0]: "cannot start with `-`, which the program would read as an option"})
        yield word


def _fill(template: str, values: Mapping[str, Any]) -> str:
    def spell(match: re.Match[str]) -> str:
        value = values[match[2]] if match[2] else f"{{{match[1]}}}"
        return value if isinstance(value, str) else encode(value)

    return _PLACEHOLDER.sub(spell, template)


def _run(argv: list[str], env: Mapping[str, str], cwd: str | None, timeout: float) -> str:
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(argv, env=env, cwd=cwd, start_new_session=True, **streams)
        try:
            code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise OutcomeUnknown(f"It was killed at its timeout of {spoken(timeout)}.") from None
        output.seek(0)
        # More than is kept, so that a secret across the cut is still scrubbed.
        printed = output.read(2 * limits.RESULT_CHARACTERS)
    if code < 0:
        raise OutcomeUnknown(f"It was killed by signal {-code}.")
    if code:
        raise SaysoError(f"It exited with status {code}.\n{printed}")
    return printed
