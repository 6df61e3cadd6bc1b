import pytest

from agentkit import Runner, make_undo
from tests.stored.paid.write import HERE, flow
from tests.stored.restore import restored


@pytest.mark.parametrize("version", sorted(path.stem for path in HERE.glob("*.db")))
def test_a_release_that_adds_an_undo_takes_back_what_an_earlier_one_paid(version, url):
    refunded = []
    builder = flow(undo=lambda result: refunded.append(result))
    builder.add_node("undo", make_undo()).add_edge("ask", "undo")
    with restored(HERE, version, url) as checkpointer:
        runner = Runner(builder.compile(checkpointer), name="orders")
        run = runner.resume(runner.get("paid").pending[0].id, "no")
    assert (refunded, run.values["approvals"][0]["outcome"]) == (["charge of A"], "undone")
