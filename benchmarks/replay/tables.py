"""The results as Markdown. `results` has the rounds of each agent and store."""

from benchmarks.replay.rounds import NO_KILL

SMALL_SHARE = 0.01


def print_table(header, rows, labels):
    rule = ["---"] * labels + ["---:"] * (len(header) - labels)
    print()
    for row in (header, rule, *rows):
        print(f"| {' | '.join(map(str, row))} |")


def print_outcomes(results):
    header = ["Fault", "Agent", "Store", "Played", "Kills", "Right", "Wrong writes"]
    header += ["Wrong transcript", "Asked: done", "Asked: retry"]
    rows = [
        [fault, kind.label, store, *_counts(rounds[fault].outcomes)]
        for fault in next(iter(results.values()))
        for (kind, store), rounds in results.items()
    ]
    print_table(header, rows, labels=3)


def _counts(outcomes):
    return [
        len(outcomes),
        sum(each.kills for each in outcomes),
        sum(not each.problems for each in outcomes),
        *(sum(check in each.problems for each in outcomes) for check in ("writes", "transcript")),
        *(sum(each.doubts.count(answer) for each in outcomes) for answer in ("done", "retry")),
    ]


def print_sizes(results, conversations):
    as_json = sum(each.json_bytes for each in conversations)
    content = sum(each.content_bytes for each in conversations)
    print(f"\nText: {as_json:,} bytes as JSON, of which {content:,} are contents and arguments.")
    rows = []
    for (kind, store), rounds in results.items():
        size = sum(rounds[NO_KILL].tables.values())
        moments = sum(sum(each.moments.values()) for each in rounds[NO_KILL].outcomes)
        ratios = (f"{size / max(text, 1):.1f}x" for text in (as_json, content))
        saved = f"{rounds[NO_KILL].saved / max(as_json, 1):.1f}x"
        rows.append([kind.label, store, f"{size / 1e6:.1f}", *ratios, saved, f"{moments:,}"])
    header = ["Agent", "Store", "MB", "To JSON", "To contents", "Saved, to JSON", "Moments"]
    print_table(header, rows, labels=2)


def print_sizes_by_table(results):
    columns = [rounds[NO_KILL].tables for rounds in results.values()]
    large = {
        name
        for tables in columns
        for name, size in tables.items()
        if size >= SMALL_SHARE * sum(tables.values())
    }
    sizes = {f"`{name}`": [tables.get(name, 0) for tables in columns] for name in sorted(large)}
    sizes["The rest"] = [sum(tables[name] for name in tables.keys() - large) for tables in columns]
    rows = [[name, *(f"{n / 1e6:.2f}" if n else "" for n in row)] for name, row in sizes.items()]
    print_table(["MB", *(f"{kind.label}, {store}" for kind, store in results)], rows, labels=1)
