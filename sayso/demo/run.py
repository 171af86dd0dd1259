"""Starts the demo."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from sayso.agent.errors import SaysoError
from sayso.demo import ops
from sayso.demo.script import SUGGESTIONS, play_ops
from sayso.demo.story import Story
from sayso.local.dev import follow, introduce, running
from sayso.sandbox.cast import cast_for
from sayso.sandbox.server import Sandbox


def run_demo(*, auto: bool, port: int) -> None:
    """Never touches a database or a workspace that the environment names. The story needs the scripted model."""
    ignored = ("SAYSO_", "SLACK_", "DATABASE_URL", "REDIS_URL", "PORT", *(["OPENAI_"] if auto else []))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    with tempfile.TemporaryDirectory(prefix="sayso-") as folder:
        (system := Path(folder, "system")).mkdir()
        os.environ["SAYSO_DEMO_SYSTEM"] = str(system)
        environment |= {"SAYSO_APP": "sayso.demo.ops:agent", "SAYSO_DEMO_SYSTEM": str(system)}
        for service, settings in ops.SERVICES.items():
            ops.write(service, settings)
        sandbox = Sandbox(cast_for([ops.agent]), play_ops, port=port, suggestions=SUGGESTIONS)
        with running(environment, sandbox, Path(folder)) as local:
            if auto:
                try:
                    Story(sandbox).play()
                except TimeoutError as error:
                    logs = "".join(service.log.read_text(errors="replace") for service in local.services)
                    raise SaysoError(f"The demo stalled. {error}\n{logs[-3000:]}") from None
                return
            print(f"The agent's tools change the files in {system}")
            introduce(local)
            with suppress(KeyboardInterrupt):
                follow(local)
