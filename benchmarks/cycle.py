"""Sayso's cycle alone: its times, its RQ jobs and its SQL round trips."""

import re
from statistics import mean, median

import redis

from benchmarks.rig import new_rig, sayso

CYCLES = 60
# What every process asks a few times a second, whether or not there is work.
_BACKGROUND = re.compile(r"make_interval|pg_stat_activity|SKIP LOCKED|pg_backend_pid")


def round_trips(rig):
    """Counted from the servers' own records, in a run apart, since logging slows Postgres."""
    contestant = sayso(rig, roles=())
    contestant.sql(f"ALTER DATABASE {contestant.key} SET log_statement = 'all'")
    for role in ("web", "worker"):
        contestant.spawn("sayso", role)
    contestant.cycle()
    log, client = rig.postgres.child.log, redis.Redis.from_url(contestant.redis.url)
    start = log.stat().st_size
    client.config_resetstat()
    for _ in range(CYCLES):
        contestant.cycle()
    entries = re.split(r"LOG: +(?:statement|execute)", log.read_bytes()[start:].decode())[1:]
    statements = [entry for entry in entries if not _BACKGROUND.search(entry)]
    return client.info("commandstats")["cmdstat_rpush"]["calls"] / CYCLES, len(statements) / CYCLES


def main():
    with new_rig() as rig:
        contestant = sayso(rig)
        cycles = [contestant.cycle() for _ in range(10 + CYCLES)][10:]
        print(f"CPU per cycle, web and worker  {mean(one.cpu for one in cycles):.1f} ms")
        print(f"CPU per cycle, Postgres        {mean(one.postgres_cpu for one in cycles):.1f} ms")
        print(f"Click to tool, median          {median(one.click_to_tool for one in cycles):.1f} ms")
        jobs, statements = round_trips(rig)
        print(f"RQ jobs per cycle              {jobs:.1f}")
        print(f"SQL round trips per cycle      {statements:.1f}")


if __name__ == "__main__":
    main()
