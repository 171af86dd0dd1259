"""Sayso beside its peers, interleaved: `python -m benchmarks.compare [CHART.png]`."""

import random
import sys
from pathlib import Path
from statistics import mean, median, quantiles

from benchmarks.rig import Contestant, new_rig, sayso

CYCLES = 100
WARM_UP = 10
# Four messages a cycle, so the long thread is measured from 200 messages to 440.
LONG_WARM_UP, LONG_CYCLES = 50, 60
PEERS = {"LangGraph": "on_langgraph", "Agents SDK": "on_agents_sdk", "Pydantic AI": "on_pydantic_ai"}
FIGURES = {
    "CPU per cycle": lambda cycles: mean(one.cpu for one in cycles),
    "Click to tool, median": lambda cycles: median(one.click_to_tool for one in cycles),
    "Click to tool, p99": lambda cycles: quantiles([one.click_to_tool for one in cycles], n=100, method="inclusive")[
        -1
    ],
    "Postgres CPU per cycle": lambda cycles: mean(one.postgres_cpu for one in cycles),
    "Redis CPU per cycle": lambda cycles: mean(one.redis_cpu for one in cycles),
}


def peer(rig, name, **options):
    contestant = Contestant(rig, name, **options)
    if name == "DBOS":
        contestant.spawn("benchmarks.peers.on_dbos", "web")
    for role in ("web", "worker") if name in PEERS else ():
        contestant.spawn("benchmarks.peers.glue", PEERS[name], role)
    return contestant


def prose(size):
    words = ["the", "service", "latency", "rose", "after", "deploy", "and", "errors", "in", "region", "pool", "queue"]
    return " ".join(
        f"{random.choice(words)}{random.choice(['', '', str(random.randrange(1000))])}" for _ in range(size // 7)
    )


def interleave(contestants, warm_up, count, *, long):
    threads = {one.name: one.requester.write("C0OPS", "An incident").ts if long else None for one in contestants}
    cycles = {one.name: [] for one in contestants}
    for _ in range(warm_up + count):
        padding = prose(2_000) if long else ""
        for one in random.sample(contestants, len(contestants)):
            cycles[one.name].append(one.cycle(threads[one.name], padding))
    return {name: measured[warm_up:] for name, measured in cycles.items()}


def draw(table, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.5), layout="constrained")
    shown = [label for label in table if label.startswith(("CPU", "Click to tool, median"))]
    for axes, label in zip(figure.subplots(2, 2).flat, shown, strict=True):
        names, values = list(table[label]), list(table[label].values())
        axes.bar_label(axes.barh(names, values, color=["#007a5a"] + ["#aaa"] * (len(names) - 1)), fmt=" %.1f")
        axes.set(title=f"{label} (ms)", xticks=[], xlim=(0, max(values) * 1.15))
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    Path(path).parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def main():
    random.seed(1)
    with new_rig() as rig:
        contestants = [sayso(rig), *(peer(rig, name) for name in (*PEERS, "DBOS"))]
        runs = {
            "new thread": interleave(contestants, WARM_UP, CYCLES, long=False),
            "long thread": interleave(contestants, LONG_WARM_UP, LONG_CYCLES, long=True),
        }
    table = {
        f"{label}, {thread}": {name: figure(cycles) for name, cycles in run.items()}
        for label, figure in FIGURES.items()
        for thread, run in runs.items()
    }
    names = [one.name for one in contestants]
    print(f"| ms | {' | '.join(names)} | Best peer / Sayso |\n|{'---|' * (len(names) + 2)}")
    for label, row in table.items():
        own, *others = row.values()
        print(f"| {label} | {' | '.join(f'{value:.1f}' for value in row.values())} | {min(others) / own:.2f} |")
    draw(table, sys.argv[1] if sys.argv[1:] else "build/compare.png")


if __name__ == "__main__":
    main()
