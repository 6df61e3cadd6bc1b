"""Python runs this first in the processes that tests start: `conftest.py` puts it on their path.

A short command spends a quarter of its time looking for garbage among the modules it has imported,
most of that while it exits.
"""

import atexit
import gc
import sys

gc.set_threshold(50_000)

# Tests of leaks and of what happens at exit use -W, -X dev or -c, and keep the last collection.
if not sys.warnoptions and sys.argv[0] != "-c":
    atexit.register(gc.freeze)
