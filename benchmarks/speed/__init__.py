"""Each piece of work beside its peer, in one run."""
