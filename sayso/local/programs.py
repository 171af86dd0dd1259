"""Finds Postgres and Redis on this machine, or installs them from conda-forge into a cache."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

from sayso.agent.errors import SaysoError

IS_ROOT = os.geteuid() == 0


def cache_folder() -> Path:
    """Postgres refuses to run as root, and its stand-in user cannot read root's home."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = (Path("/var/cache") if IS_ROOT else home) / "sayso"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def postgres_folder() -> Path:
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in (*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)):
        others_can_reach = all(folder.stat().st_mode & 0o001 for folder in initdb.parents)
        if initdb.with_name("postgres").exists() and (others_can_reach or not IS_ROOT):
            return initdb.parent
    return installed("postgresql=17")


def redis_program() -> Path:
    found = shutil.which("valkey-server") or shutil.which("redis-server")
    return Path(found) if found else installed("valkey-server") / "valkey-server"


def installed(package: str) -> Path:
    prefix = cache_folder() / package.replace("=", "-")
    finished = prefix / ".installed"
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            print(f"Installing {package} from conda-forge into {prefix}, once.", file=sys.stderr)
            try:
                asyncio.run(_install(package, prefix))
            except Exception as error:  # noqa: BLE001 - rattler's errors share no root
                raise SaysoError(f"{package} could not be installed ({error}). Install it and try again.") from None
            finished.touch()
    return prefix / "bin"


async def _install(package: str, prefix: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=cache_folder() / "index")
    platform = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], gateway=gateway, virtual_packages=platform)
    await rattler.install(records, target_prefix=prefix, cache_dir=cache_folder() / "packages", show_progress=False)
