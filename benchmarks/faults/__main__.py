import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import product

from benchmarks.faults.shops import Agentkit, Stock, WithHastyLookup, WithLookup
from benchmarks.faults.trials import CRASHES, RACES, measure
from tests.support.servers import running_postgres


def measure_all(stores, trials, jobs):
    """By shop, store and fault. Each has a database of its own."""
    cases = [
        *product((WithLookup, WithHastyLookup, Agentkit, Stock), stores, CRASHES),
        *product((Agentkit, Stock), stores, RACES),
    ]
    with ExitStack() as stack:
        postgres = stack.enter_context(running_postgres()) if "Postgres" in stores else None
        urls = [
            stack.enter_context(postgres.database()) if store == "Postgres" else None
            for _, store, _ in cases
        ]
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            futures = {
                (kind, store, fault): pool.submit(measure, kind, url, fault, trials)
                for (kind, store, fault), url in zip(cases, urls, strict=True)
            }
            return {case: future.result() for case, future in futures.items()}


def print_table(title, labels, stores, faults, cell):
    columns = [*product(labels, stores)]
    print(f"| {title} | {' | '.join(f'{labels[kind]}, {store}' for kind, store in columns)} |")
    print("| --- |" + " ---: |" * len(columns))
    for fault in faults:
        print(f"| {fault.__doc__} | {' | '.join(cell((*each, fault)) for each in columns)} |")
    print()


def main():
    parser = argparse.ArgumentParser(description="Count wrong outcomes under seven faults.")
    parser.add_argument("--trials", type=int, default=200, help="for each fault and store")
    parser.add_argument("--jobs", type=int, default=4, help="how many cells to measure at once")
    parser.add_argument("--sqlite-only", action="store_true")
    options = parser.parse_args()

    stores = ["SQLite"] if options.sqlite_only else ["SQLite", "Postgres"]
    found = measure_all(stores, options.trials, options.jobs)
    print_table(
        f"Wrong outcomes in {options.trials} trials",
        {kind: kind.label for kind in (Stock, Agentkit)},
        stores,
        RACES + CRASHES,
        lambda case: str(found[case].wrong),
    )
    print_table(
        f"Asked a person / wrong, in {options.trials} trials",
        {Agentkit: "No lookup"} | {kind: kind.label for kind in (WithLookup, WithHastyLookup)},
        stores,
        CRASHES,
        lambda case: f"{found[case].asked_a_person} / {found[case].wrong}",
    )
    sys.exit(any(n.wrong for (kind, *_), n in found.items() if kind in (Agentkit, WithLookup)))


if __name__ == "__main__":
    main()
