"""What 0.2.0 decided is in the inbox's views, and its half-voted edit says what was changed."""

from tests.stored.decided.write import HERE, runner_of
from tests.stored.restore import restored
from tests.support.review import Inbox


def test_old_requests_are_in_their_views(url):
    with restored(HERE, "0.2.0", url) as checkpointer:
        inbox = Inbox(runner := runner_of(checkpointer))
        # 0.2.0 did not record whether an error was a plain refusal.
        unknown = dict.fromkeys(("failed", "unknown"), "Outcome unknown")
        assert inbox.standings("attention") == unknown
        assert inbox.standings("decided", verdict="approved") == {"paid": "Carried out", **unknown}
        assert inbox.standings("decided", q="too LATE") == {"rejected": "Not carried out"}

        (edited,) = runner.inbox(thread_id="edited")
        assert edited.value["description"].splitlines() == [
            "Approve refund as edited?",
            "first changed amount from 101 to 9101. Their note: Two pallets",
        ]
        runner.resume(edited.id, "approve", by="second")
        assert inbox.item(edited.id)["result"] == "receipt for 9101"
