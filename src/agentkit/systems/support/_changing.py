"""Make an approved change once, and find out from the order what came of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from agentkit import (
    AgentKitError,
    CircuitOpenError,
    Order,
    OrderRefusedError,
    OutcomeUnknownError,
    safe_message,
)
from agentkit.systems.support._evidence import (
    Finding,
    Report,
    can_show,
    is_open_to,
    order_in,
    paid_since,
    rules_out,
    shown_by,
)
from agentkit.systems.support._facts import NOUN, standing
from agentkit.systems.support._shop import Shop, ShopError
from agentkit.systems.support.state import OrderChange

_NO_EFFECT: dict[Finding, str] = {
    "failed": "The shop reports that it failed.",
    "ignored": "The shop answered with an unchanged order.",
    "refused": "The shop does not allow it.",
    "made_before": "It had been done by other means.",
    "pending_before": "Another was already pending.",
    "overtaken": "The order had changed since it was asked for.",
}
_TURNED_AWAY = (400, 401, 403, 405)


class UnconfirmedError(AgentKitError, TimeoutError):
    """A change was sent and the order does not show it. As a timeout, it leaves a doubt.

    Attributes:
        unchanged: The order in words, if the shop answered and left it as it was.
    """

    unchanged = ""


class UncheckableError(UnconfirmedError):
    """The order might not show the change even if it was made."""


def business_key(args: dict[str, Any]) -> str:
    """Refunds that were asked for on the same sight of an order share a key, so one is paid."""
    change = OrderChange(**args)
    if not change.already_refunded:
        return change.order_id
    return f"{change.order_id} after {change.already_refunded.normalize():f}"


def refusal(result: Any) -> str | None:
    report = Report(**result)
    reason = _NO_EFFECT.get(report.status)
    return reason and f"{reason} {report.standing}".strip()


@dataclass(frozen=True)
class Changes:
    """Called with an approved change, it makes that change and returns a `Report`."""

    shop: Shop

    def __call__(self, idempotency_key: str, in_doubt: bool, **approved: Any) -> dict[str, Any]:
        call = _Call(self.shop, OrderChange(**approved), idempotency_key, in_doubt)
        return call.run().model_dump(mode="json")

    def still_stands(self, result: Any, **approved: Any) -> bool:
        """Only the order's own word frees a key: a shop that is slow to show a change does not."""
        change, report = OrderChange(**approved), Report.read(result)
        if not (order := self.shop.find(change.order_id, None)):
            return True
        if report and report.is_tracked and can_show(order, change) and is_open_to(order, change):
            return False
        # With a sum that has moved, the failure may be that of a later refund.
        return shown_by(order, change) != "failed" or bool(paid_since(order, change))


class _Reply(NamedTuple):
    """The shop's answer to a request. That to a repeat may be a stored one."""

    order: Order | None
    is_repeat: bool


@dataclass
class _Call:
    """One run's attempts at a change.

    Attributes:
        came_in_doubt: Whether an earlier run may have made it.
        was_sent: Whether this run may have made it, and has had no answer.
        before: The order as it was read before this run's first request.
    """

    shop: Shop
    change: OrderChange
    key: str
    came_in_doubt: bool
    was_sent: bool = False
    before: Order | None = None

    @property
    def in_doubt(self) -> bool:
        return self.came_in_doubt or self.was_sent

    @property
    def had_failed(self) -> bool:
        """A failure that the order showed before the request says nothing about this one."""
        return bool(self.before and shown_by(self.before, self.change) == "failed")

    @property
    def is_checkable(self) -> bool:
        return not self.before or can_show(self.before, self.change)

    def run(self) -> Report:
        ended = self._send()
        report = self._answered(ended) if isinstance(ended, _Reply) else ended
        return self._after_a_moment(report) if report.status == "pending" else report

    def _send(self) -> Report | _Reply:
        try:
            return self.shop.with_retries(self._attempt)
        except OutcomeUnknownError:
            raise
        except ShopError as error:  # The order cannot be read, so there is nothing to watch.
            if not self.was_sent:
                raise
            raise self._unconfirmed(error) from error
        except Exception as error:
            is_refusal = isinstance(error, OrderRefusedError)
            if is_refusal and not self.in_doubt:
                return self._refused()
            if not (is_refusal or self.was_sent):
                raise ShopError(error) from error
            # To refuse a repeat is also how a shop says that it is still at work on the first.
            if report := self._watch():
                return report
            raise self._unconfirmed(error) from error

    def _attempt(self) -> Report | _Reply:
        # The shop may have forgotten the key, so the order is what guards against a second effect.
        order = self.shop.find(self.change.order_id, None)
        if order and self.in_doubt and not can_show(order, self.change):
            # What it shows is taken for this refund only in the seconds after the request.
            error = AgentKitError if self.was_sent else OutcomeUnknownError
            raise error(f"the order does not show what was paid back: {standing(order)}")
        if not (order and is_open_to(order, self.change)):
            return self._without_sending(order)
        self.before = self.before or order
        try:
            reply = self.shop.send(self.change, self.key)
        except Exception as error:
            self.was_sent |= _may_have_arrived(error)
            raise
        is_repeat, self.was_sent = self.in_doubt, True
        return _Reply(order_in(reply, order, self.change), is_repeat)

    def _without_sending(self, order: Order | None) -> Report:
        shown = order and shown_by(order, self.change)
        if not self.in_doubt:
            if shown in ("made", "pending"):
                return self._report("made_before" if shown == "made" else "pending_before", order)
            return self._report("overtaken", order)
        if order and (report := self._settled_by(order)):
            return report
        found = standing(order) if order else "The order is gone."
        if self.was_sent:
            raise AgentKitError(f"The order has changed in another way. {found}")
        raise OutcomeUnknownError(f"the order has since changed in another way: {found}")

    def _answered(self, reply: _Reply) -> Report:
        replied = reply.order
        shown = replied and shown_by(replied, self.change)
        if shown == "made" or (shown == "failed" and not self.had_failed):
            return self._report(shown, replied)
        is_unchanged = bool(replied and is_open_to(replied, self.change))
        if self.had_failed or (is_unchanged and self.is_checkable):
            return self._watch() or self._unchanged(reply)
        now = self.shop.glance(self.change.order_id)
        finding: Finding = "pending" if shown == "pending" else "accepted"
        return (now and self._settled_by(now)) or self._report(finding, replied or now)

    def _unchanged(self, reply: _Reply) -> Report:
        """A shop that has only accepted the change may still make it, so its key is kept."""
        now = self.shop.glance(self.change.order_id)
        if now and (report := self._settled_by(now)):
            return report
        # A stored reply that lacks the failure is older than it, so the failure is this change's.
        is_older = (
            reply.is_repeat and reply.order and shown_by(reply.order, self.change) != "failed"
        )
        if is_older and now and shown_by(now, self.change) == "failed":
            return self._report("failed", now)
        is_final = reply.order and not reply.order.is_provisional and self.is_checkable
        if is_final and now and is_open_to(now, self.change):
            return self._report("failed" if self.had_failed else "ignored", now)
        error = self._unconfirmed("The shop answered without an error, and may still make it.")
        if now and now == self.before:
            error.unchanged = standing(now)
        raise error

    def _after_a_moment(self, pending: Report) -> Report:
        """Many a pending change ends within seconds, and later nothing would tell of it."""
        was_shown, last = pending.is_tracked, None
        for last in self.shop.watch(self.change.order_id, briefly=True):
            shown = shown_by(last, self.change)
            was_shown |= shown == "pending"
            if shown == "made" or shown == "failed":
                return self._report(shown, last)
            if rules_out(last, self.change):
                return self._report("refused", last)
        if not (last and was_shown):
            return pending
        if not is_open_to(last, self.change):
            return pending.model_copy(update={"is_tracked": True})
        if can_show(last, self.change):
            return self._report("failed", last)
        raise self._unconfirmed(f"It was pending, and no longer is. {standing(last)}")

    def _refused(self) -> Report:
        """A client that retries by itself may have made the change before it was refused."""
        now = self.shop.glance(self.change.order_id)
        return (now and self._settled_by(now)) or self._report("refused", now)

    def _watch(self) -> Report | None:
        return next(
            filter(None, map(self._settled_by, self.shop.watch(self.change.order_id))), None
        )

    def _settled_by(self, order: Order) -> Report | None:
        shown = shown_by(order, self.change)
        if shown == "made" or shown == "pending":
            is_tracked = shown == "pending"
            return self._report(shown, order).model_copy(update={"is_tracked": is_tracked})
        if shown == "failed" and self.before and not self.had_failed:
            return self._report("failed", order)
        return self._report("refused", order) if rules_out(order, self.change) else None

    def _report(self, finding: Finding, order: Order | None) -> Report:
        return Report.on(self.change, finding, order)

    def _unconfirmed(self, why: Exception | str) -> UnconfirmedError:
        if isinstance(why, Exception):
            why = f"{type(why).__name__}: {safe_message(why)}"
        return (UnconfirmedError if self.is_checkable else UncheckableError)(
            f"The {NOUN[self.change.action]} was sent, and the order does not confirm it. {why}"
        )


def _may_have_arrived(error: Exception) -> bool:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return not (isinstance(error, OrderRefusedError | CircuitOpenError) or status in _TURNED_AWAY)
