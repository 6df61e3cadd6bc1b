"""The database's time, which all machines agree on."""

import time

from agentkit.store._database import Session

_TRUSTED_SECONDS = 60.0
_NOISE_SECONDS = 0.05


class DatabaseClock:
    """Reading it costs no query. It is set now and then, on the back of other work."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()
        self._set_at: tuple[float, float] | None = None

    def __call__(self) -> float:
        return time.monotonic() + self._offset

    def keep_set(self, session: Session) -> None:
        wall, steady = time.time(), time.monotonic()
        if self._set_at:
            passed = steady - self._set_at[1]
            # The two part when the machine has slept, or somebody has set its clock.
            if passed < _TRUSTED_SECONDS and abs(wall - self._set_at[0] - passed) < _NOISE_SECONDS:
                return
        theirs = float(session.execute("SELECT DB_NOW AS now")[0]["now"])
        agrees = -_NOISE_SECONDS < theirs - wall < _NOISE_SECONDS + time.monotonic() - steady
        self._offset = (wall if agrees else theirs) - steady
        self._set_at = wall, steady
