"""Plays many generated cases from tests/generated, and counts the guarantees that they break."""

import argparse
import faulthandler
import logging
import multiprocessing
import shlex
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, seed, settings

from tests.generated import operations, plans
from tests.generated.driver import play
from tests.generated.rules import Rule, ViolationError
from tests.generated.strategies import basic_cases, long_flow_cases
from tests.support.servers import running_postgres

STORES = ("SQLite", "Postgres")
KINDS = {"basic": basic_cases, "long-flows": long_flow_cases}
BATCH = 500
HANG_SECONDS = 120


def draw_batch(cases, batch_seed):
    drawn = []

    @seed(batch_seed)
    @settings(
        max_examples=BATCH,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases())
    def keep(case):
        drawn.append(case)

    keep()
    return drawn


def distinct_cases(cases, number, first_seed):
    seen = set()
    for batch in count():
        for case in draw_batch(cases, f"{first_seed}/{batch}"):
            if case not in seen:
                seen.add(case)
                yield case
                if len(seen) == number:
                    return


def judge(case, store, place):
    """The counts of one case, and the rule that it broke with the evidence, if it broke one."""
    logging.disable(logging.ERROR)  # planned failures are logged
    counts, began, broken = Counter({f"cases on {store}": 1}), time.process_time(), None
    # A hang ends the worker, and so the run, with every thread's stack.
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    try:
        play(case, url_for(store, place), counts)
    except ViolationError as violation:
        broken = violation.rule, str(violation)
    except Exception as error:
        broken = Rule.UNEXPECTED_ERROR, f"{Rule.UNEXPECTED_ERROR}: {error!r}"
    finally:
        faulthandler.cancel_dump_traceback_later()
    counts["CPU seconds in workers"] = time.process_time() - began
    return case, store, counts, broken


def url_for(store, place):
    """Each worker has its own SQLite file, as one writer would hold up the others."""
    if store == "SQLite":
        return str(Path(place) / f"{multiprocessing.current_process().pid}.db")
    return place


def parse_case(text):
    return eval(text, vars(plans) | vars(operations))


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000, help="shared between the two stores")
    parser.add_argument("--kind", choices=KINDS, default="basic", help="basic also runs on 0.2.0")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--replay", type=parse_case, help="a printed case, to play on each store")
    options = parser.parse_args()
    if min(options.cases, options.processes) < 1:
        parser.error("--cases and --processes must be at least 1")
    return options


def print_table(heading, counts):
    print(f"\n| {heading} | Count |\n| --- | ---: |")
    for name, number in counts:
        print(f"| {name} | {number:,.0f} |")


def main():
    options = parse_options()
    total = len(STORES) if options.replay else options.cases
    drawn = distinct_cases(KINDS[options.kind], total, options.seed)
    chosen = [options.replay] * total if options.replay else drawn
    counts, violations, began = Counter(), Counter(), time.monotonic()

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(stack.enter_context(running_postgres()).database())
        pool = ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn"))
        stack.callback(pool.shutdown, cancel_futures=True)
        print(f"Drawing {total:,} cases", file=sys.stderr)
        results = pool.map(judge, chosen, cycle(STORES), cycle([folder, url]))
        for number, (case, store, case_counts, broken) in enumerate(results, 1):
            counts.update(case_counts)
            if broken:
                rule, evidence = broken
                violations[rule] += 1
                print(f"On {store}, {evidence}\n  --replay {quote(case)}", flush=True)
            if number % 100 == 0:
                progress = f"{number:,} of {total:,} cases, {violations.total()} violations"
                print(f"{progress}, {time.monotonic() - began:.0f} s", file=sys.stderr)

    print_table("Played", sorted(counts.items()))
    print_table("Violations", [*violations.most_common(), ("in all", violations.total())])
    sys.exit(bool(violations))


def quote(case):
    # Double quotes inside spare the shell's escapes, so the case stays readable.
    return shlex.quote(repr(case).replace("'", '"'))


if __name__ == "__main__":
    main()
