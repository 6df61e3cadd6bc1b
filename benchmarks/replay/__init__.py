"""Recorded conversations, replayed under faults: `python -m benchmarks.replay PATH`."""
