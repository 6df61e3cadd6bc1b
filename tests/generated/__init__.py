"""Generated graphs, driven through faults, and judged by the documented guarantees.

`strategies` draws a `Case`: a graph's steps (`plans`) and what happens to one of its threads
(`operations`). The `driver` plays it on `machines` that run the `graphs` against fake `services`,
and the `oracle` judges what can be seen from outside after each operation. It hands waits,
undos and notices to an oracle each, and all four name the `rules` that are broken.
"""
