from hypothesis import HealthCheck, given, settings

from tests.generated.driver import play
from tests.generated.strategies import cases


# Each case has a thread and a graph name of its own, so they can share the database.
@settings(max_examples=90, suppress_health_check=list(HealthCheck), report_multiple_bugs=False)
@given(case=cases())
def test_the_guarantees_hold_on_any_graph_under_any_faults(url, case):
    play(case, url)
