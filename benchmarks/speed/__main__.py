import argparse
import contextlib
import tempfile

from benchmarks.speed import (
    calls,
    delegation,
    growth,
    review,
    scaling,
    serving,
    stores,
    timers,
    traces,
)

PARTS = {
    part.__name__: part
    for part in (
        stores.runner,
        stores.postgres,
        stores.storage,
        stores.inbox,
        delegation.delegation,
        calls.breaker,
        calls.start,
        growth.growth,
        scaling.long_threads,
        scaling.listings,
        scaling.parallel_gates,
        timers.sleepers,
        timers.untaken_events,
        timers.sweepers,
        review.review,
        serving.slow_shop,
        serving.streams,
        traces.traces,
    )
}


def main():
    parser = argparse.ArgumentParser(description="Time each piece of work beside its peer.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    print("| Work; peer | agentkit | Peer | Ratio | Target |\n| --- | ---: | ---: | ---: | --- |")
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for *cells, target, holds in PARTS[name]():
                verdict = {True: ": met", False: ": **missed**", None: ""}[holds]
                print(f"| {' | '.join(cells)} | {target}{verdict} |", flush=True)


if __name__ == "__main__":
    main()
