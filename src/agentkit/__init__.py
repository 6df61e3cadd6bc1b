"""Building blocks for LangGraph agents that never pay twice or lose an approval."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so the command starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
