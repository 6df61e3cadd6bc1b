"""The fork server imports this once for all the workers, or each kill would cost seconds."""

import gc
from importlib import import_module

from benchmarks.replay.worker import model_at

for name in ("benchmarks.replay.agents", "agentkit.store._postgres", "genai_prices.data"):
    import_module(name)
model_at("http://127.0.0.1/v1")  # It makes no call. Its client imports much when first built.
gc.freeze()  # A collection in a worker would copy every page that it shares with the server.
