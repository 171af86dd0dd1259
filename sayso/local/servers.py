"""Real Postgres and Redis servers on loopback, each behind a password of its own."""

import os
import pwd
import secrets
import signal
import subprocess
from pathlib import Path
from typing import Any

import psycopg

from sayso.agent.errors import SaysoError
from sayso.local.process import Child, accepts, free_port
from sayso.local.programs import IS_ROOT, postgres_folder, redis_program


def kept_secret(path: Path) -> str:
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(32))
    return path.read_text()


class Postgres:
    """Its data stays in the folder, so it can be stopped and started again."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._programs, self.port = folder / "postgres", postgres_folder(), free_port()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        password = kept_secret(self._folder / "password")
        self.url = f"postgresql://sayso:{password}@127.0.0.1:{self.port}/postgres"
        self._options: dict[str, Any] = {"cwd": self._folder, "env": {"LC_ALL": "C", "PATH": os.defpath}}
        if IS_ROOT:
            nobody = pwd.getpwnam("nobody")
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            folder.chmod(0o711)
            for path in (self._folder, self._folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        if not (self._folder / "data").exists():
            self._initialize()

    def start(self) -> None:
        settings = ["-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-c", "max_connections=200"]
        argv = [str(self._programs / "postgres"), "-D", "data", *settings]
        self.child = Child(argv, self._folder.parent / "postgres.log", signal.SIGINT, **self._options)
        self.child.wait_until(self._answers)

    def stop(self) -> None:
        self.child.stop()

    def _initialize(self) -> None:
        access = ["-U", "sayso", "--pwfile=password", "--auth=scram-sha-256"]
        argv = [str(self._programs / "initdb"), "-D", "data", "-E", "UTF8", "--locale=C", "--no-sync", *access]
        done = subprocess.run(argv, capture_output=True, text=True, check=False, **self._options)
        if done.returncode:
            raise SaysoError(f"initdb failed:\n{done.stderr}")

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis:
    """Saves nothing, since Sayso needs nothing of it saved."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._program, self.port = folder, redis_program(), free_port()
        password = secrets.token_hex(16)
        self.url = f"redis://:{password}@127.0.0.1:{self.port}/0"
        (config := folder / "redis.conf").touch(mode=0o600)
        config.write_text(f'bind 127.0.0.1\nport {self.port}\nrequirepass {password}\nsave ""\ndatabases 256\n')

    def start(self) -> None:
        environment = {"LC_ALL": "C", "PATH": os.defpath}
        self.child = Child([self._program, "redis.conf"], self._folder / "redis.log", cwd=self._folder, env=environment)
        self.child.wait_until(lambda: accepts(self.port))

    def stop(self) -> None:
        self.child.stop()
