"""The errors that Sayso raises on purpose."""

from collections.abc import Iterable, Mapping


class SaysoError(Exception):
    """The root of Sayso's errors. The message is written for the person who will read it."""


class SetupError(SaysoError):
    """Everything that is wrong with the settings and the agents, in one message."""

    def __init__(self, faults: Iterable[str]) -> None:
        self.faults = list(dict.fromkeys(faults))
        super().__init__("Sayso cannot start:\n" + "\n".join(f"  - {fault}" for fault in self.faults))


class InvalidArguments(SaysoError):
    """Arguments that a tool does not accept. The key `""` holds what concerns no single argument."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        self.problems = dict(problems)
        super().__init__("; ".join(f"{name}: {text}" if name else text for name, text in problems.items()))


class CallRefused(SaysoError):
    """A call that may not run and raises no card."""


class ModelError(SaysoError):
    """The model gave no usable answer."""


class ContextOverflow(ModelError):
    """The transcript is longer than the model can read."""


class OutcomeUnknown(SaysoError):
    """Raise this from a tool that cannot tell whether it took effect. A person then settles it."""


class ToolUnreachable(SaysoError):
    """The server behind a tool did not answer. Nothing was sent to the tool."""


class NeedsApproval(BaseException):
    """Raise this, with the reason, from a hook, or midway through a read-only or idempotent tool.

    Such a tool is run again from its start once approved. `except Exception` does not catch this.
    """


class Refuse(BaseException):
    """Raise this from a hook to stop what it was shown. The message is advice for the model."""
