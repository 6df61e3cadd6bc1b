import argparse
import random
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.faults.shops import Agentkit, Stock
from benchmarks.faults.trials import FAULTS, time_to_approve
from tests.support.servers import running_postgres


def measure(kind, url, bank, trials):
    """The number of wrong outcomes for each fault, and how often a person was asked."""
    chance, wrong = random.Random(0), []
    with kind(url, bank) as shop:
        window = statistics.median(time_to_approve(shop, f"timing-{n}") for n in range(7))
        for fault in FAULTS:
            orders = (f"{fault.__name__}-{n}" for n in range(trials))
            wrong.append(sum(fault(shop, order, chance.uniform(0, window)) for order in orders))
            print(f"{kind.label}, {fault.__name__}: {wrong[-1]} wrong", file=sys.stderr)
    return [*wrong, shop.asked_a_person]


def main():
    parser = argparse.ArgumentParser(description="Count wrong outcomes under six faults.")
    parser.add_argument("--trials", type=int, default=200, help="for each fault and store")
    parser.add_argument("--sqlite-only", action="store_true")
    options = parser.parse_args()

    columns = {}
    with ExitStack() as stack:
        postgres = None if options.sqlite_only else stack.enter_context(running_postgres())
        for kind in (Stock, Agentkit):
            for store in ("SQLite", "Postgres") if postgres else ("SQLite",):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                url = str(folder / "shop.db")
                if store == "Postgres":
                    url = stack.enter_context(postgres.database())
                columns[f"{kind.label}, {store}"] = measure(kind, url, folder, options.trials)

    print(f"| Wrong outcomes in {options.trials} trials | {' | '.join(columns)} |")
    print("| --- |" + " ---: |" * len(columns))
    rows = [*(fault.__doc__ for fault in FAULTS), "(Outcome unknown, so a person was asked)"]
    for row, *counts in zip(rows, *columns.values(), strict=True):
        print(f"| {row} | {' | '.join(map(str, counts))} |")
    sys.exit(any(any(counts[:-1]) for name, counts in columns.items() if Agentkit.label in name))


if __name__ == "__main__":
    main()
