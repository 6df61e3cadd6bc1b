"""The figures as Prometheus metrics. All are gauges, since they cover a moving window."""

from collections import Counter
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from agentkit._common.text import printable
from agentkit.monitor._health import Health
from agentkit.resilience import live_breakers

# By the field of a Summary: the metric's name, and its help.
_FIGURES = {
    "runs": ("runs", "Runs that ended in the window."),
    "errors": ("errors", "Those that failed or were killed."),
    "error_rate": ("error_ratio", "Their share."),
    "tokens": ("tokens", "Tokens that models reported in those runs."),
    "cost": ("cost_dollars", "Their known cost at list price."),
    "cap_used": ("step_cap_used_ratio", "The largest share of a step cap that a run used."),
    "waiting": ("open_requests", "Requests that wait for an answer."),
    "longest_wait": ("oldest_request_seconds", "The age of the oldest."),
    "unfinished": ("unfinished_threads", "Threads that are running, deferred or stalled."),
    "longest_idle": ("longest_idle_seconds", "The longest that one has made no progress."),
}
_TIMES = {
    "working_time": ("working_seconds", "The working time of a run."),
    "review_wait": ("review_wait_seconds", "From a request to its answer."),
}
_STATES: tuple[Any, ...] = ("closed", "open", "half_open")


def exposition(health: Health, *, with_breakers: bool) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, about: str, *labels: str) -> Gauge:
        return Gauge(name, about, labels, namespace="agentkit", registry=registry)

    for field, (name, about) in _FIGURES.items():
        metric = gauge(name, about, "graph")
        for graph, summary in health.graphs.items():
            metric.labels(graph).set(getattr(summary, field))
    for field, (name, about) in _TIMES.items():
        metric = gauge(name, about, "graph", "statistic")
        for graph, summary in health.graphs.items():
            for statistic in ("mean", "p50", "p95") if (times := getattr(summary, field)) else ():
                metric.labels(graph, statistic).set(getattr(times, statistic))
    sleeping = gauge("waits", "Waits for an event or a time that are under way.", "graph", "node")
    for graph, summary in health.graphs.items():
        for waits in summary.waits:
            sleeping.labels(graph, printable(waits.node)).set(waits.count)
    firing = gauge("alert", "1 for each alert that fires.", "graph", "rule", "severity")
    for alert in health.alerts:
        firing.labels(alert.graph, alert.rule, alert.severity).set(1)
    breakers = gauge("breakers", "This process's circuit breakers in a state.", "name", "state")
    shown = live_breakers() if with_breakers else []
    counts = Counter((printable(each.name or "unnamed"), each.state) for each in shown)
    for name, _ in [*counts]:
        for state in _STATES:
            breakers.labels(name, state).set(counts[name, state])
    return generate_latest(registry)
