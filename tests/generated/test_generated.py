from hypothesis import HealthCheck, given, settings

from tests.generated.driver import play
from tests.generated.strategies import basic_cases, long_flow_cases

# Each case has a thread and a graph name of its own, so they can share the database.
SHARED = settings(suppress_health_check=list(HealthCheck), report_multiple_bugs=False)


@settings(SHARED, max_examples=25)
@given(case=basic_cases())
def test_the_guarantees_hold_on_any_graph_under_any_faults(url, case):
    play(case, url)


@settings(SHARED, max_examples=30)
@given(case=long_flow_cases())
def test_they_hold_with_undos_waits_and_notices_too(url, case):
    play(case, url)
