import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from agentkit import InputError
from benchmarks.replay.agents import Agentkit, CompactAgentkit, Stock, StockThatAsks
from benchmarks.replay.recordings import load
from benchmarks.replay.rounds import play_rounds
from benchmarks.replay.tables import print_outcomes, print_sizes, print_sizes_by_table
from tests.support.servers import find_program, running_postgres
from tests.support.worker import PROCESSES

AGENTS = {
    "stock": Stock,
    "stock-asks": StockThatAsks,
    "agentkit": Agentkit,
    "compact": CompactAgentkit,
}


def parse_options():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.replay",
        description="Replay recorded conversations with repeated deliveries and kills.",
    )
    parser.add_argument("path", help="JSON Lines of {id, messages}, in OpenAI's message format")
    parser.add_argument("--seed", type=int, default=0, help="picks the moments of the kills")
    parser.add_argument("--limit", type=int, help="play only the first so many conversations")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=[*AGENTS])
    parser.add_argument("--sqlite-only", action="store_true")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    if options.processes < 1 or (options.limit is not None and options.limit < 1):
        parser.error("--limit and --processes must be at least 1")
    try:
        options.conversations = load(options.path)[: options.limit]
    except InputError as error:
        parser.error(str(error))
    if not (options.sqlite_only or find_program("initdb")):
        parser.error("Postgres's server programs are missing. Install them, or pass --sqlite-only.")
    return options


def main():
    options = parse_options()
    PROCESSES.set_forkserver_preload(["benchmarks.replay.warm_up"])
    with ExitStack() as stack:
        stores = {"SQLite": None}
        if not options.sqlite_only:
            stores["Postgres"] = stack.enter_context(running_postgres())
        pool = ThreadPoolExecutor(options.processes)
        stack.callback(pool.shutdown, cancel_futures=True)
        futures = {
            (kind, store): pool.submit(
                play_rounds, kind, postgres, options.conversations, options.seed
            )
            for name, kind in AGENTS.items()
            if name in options.agents
            for store, postgres in stores.items()
        }
        results = {column: future.result() for column, future in futures.items()}

    print_outcomes(results)
    print_sizes(results, options.conversations)
    print_sizes_by_table(results)
    ours = (rounds for (kind, _), rounds in results.items() if issubclass(kind, Agentkit))
    played = (each for rounds in ours for each in rounds.values())
    sys.exit(any(outcome.problems for each in played for outcome in each.outcomes))


if __name__ == "__main__":
    main()
