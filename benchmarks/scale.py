"""The same requests at 1,000 waiting calls and at a million, interleaved: `python -m benchmarks.scale [CALLS]`.

The bulk is copies of one real waiting call, with ten events each, from 2,000 requesters, all older than the real ones.
"""

import sys
from contextlib import closing
from statistics import median

from benchmarks.load import cards, click_all
from benchmarks.rig import new_rig, sayso, timed
from sayso.client import Client
from sayso.jobs.store import tables
from sayso.jobs.store.database import Database
from sayso.jobs.store.runs import Store
from tests.harness.cast import OPS

SAMPLES = 30
RUN, CALL = (f"'{kind}_' || lpad(to_hex(n), 24, '0')" for kind in ("run", "call"))
SHARED = {"run_id": RUN, "call_id": CALL, "thread": "n::text", "key": "n::text", "requester": "'U' || n % 2000"}
COPIES = {
    tables.runs: {"id": RUN},
    tables.calls: {"id": CALL, "token_id": "(SELECT id FROM sayso_tokens)"},
    tables.versions: {},
    tables.tasks: {"id": CALL},
    tables.events: {"number": "generate_series(1, 10)"},
}


def fill(contestant, count):
    client = Client(contestant.url, contestant.token("--channel", OPS))
    cards(contestant, 1)
    for table, own in COPIES.items():
        values = ", ".join((SHARED | own).get(column.name, f't."{column.name}"') for column in table.columns)
        source = {tables.runs: "WHERE status = 'waiting'", tables.tasks: "WHERE job = 'resume'"}.get(table, "")
        source = "WHERE kind = 'call.asked'" if table is tables.events else source
        template = f"(SELECT * FROM {table.name} {source} LIMIT 1) t"
        contestant.sql(f"INSERT INTO {table.name} SELECT {values} FROM {template}, generate_series(1, {count}) AS n")
    contestant.sql("VACUUM ANALYZE")
    contestant.sql("CHECKPOINT")
    return client


def open_home(contestant):
    contestant.workspace.homes.clear()
    contestant.approver.open_home()
    contestant.workspace.wait(lambda: contestant.approver.home)


def sample(contestant, client, store):
    return {
        "Click to tool": click_all(contestant, cards(contestant, 1))[1][0],
        "/sayso pending": timed(contestant.approver.command, OPS, "/sayso pending"),
        "Home": timed(open_home, contestant),
        "API list": timed(lambda: next(client.calls("waiting"))),
        "One sweep": timed(lambda: [store.due(job, 0.5, 500) for job in ("advance", "resume", "deliver")]),
    }


def main(large):
    with new_rig() as rig:
        sides = []
        for count in (1_000, large):
            contestant = sayso(rig)
            store = Store(rig.stack.enter_context(closing(Database(contestant.env["DATABASE_URL"]))))
            sides.append((contestant, fill(contestant, count), store))
            cards(contestant, 30)
        rounds = [[sample(*side) for side in sides] for _ in range(5 + SAMPLES)][5:]
        print(f"| ms, median | 1,000 | {large:,} | Ratio |\n|---|---|---|---|")
        for label in rounds[0][0]:
            few, many = (median(pair[side][label] for pair in rounds) for side in (0, 1))
            print(f"| {label} | {few:.1f} | {many:.1f} | {many / few:.2f} |")
        print(f"| Web and worker, MB | {sides[0][0].megabytes} | {sides[1][0].megabytes} | |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
