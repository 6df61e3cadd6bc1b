"""Make an approved change once, and find out from the order what came of it."""

from dataclasses import dataclass
from typing import Any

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
    """A change was sent and the order does not show it. As a timeout, it leaves a doubt."""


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
    reason = _NO_EFFECT.get(report.finding)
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
        if report and report.is_tracked and is_open_to(order, change):
            return False
        return shown_by(order, change) != "failed"


@dataclass
class _Call:
    """One run's attempts at a change.

    Attributes:
        came_in_doubt: Whether an earlier run may have made it.
        was_sent: Whether this run may have made it, and has had no answer.
        before: The order as it was last read before a request.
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

    def run(self) -> Report:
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

    def _attempt(self) -> Report:
        # The shop may have forgotten the key, so the order is what guards against a second effect.
        order = self.shop.find(self.change.order_id, None)
        if not (order and is_open_to(order, self.change)):
            return self._without_sending(order)
        if self.came_in_doubt and not can_show(order, self.change):
            raise OutcomeUnknownError(
                "the order does not show partial refunds, and the shop may have forgotten the key"
            )
        self.before = order
        try:
            reply = self.shop.send(self.change, self.key)
        except Exception as error:
            self.was_sent |= _may_have_arrived(error)
            raise
        is_repeat, self.was_sent = self.in_doubt, True
        return self._answered(order, order_in(reply, order, self.change), is_repeat)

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

    def _answered(self, before: Order, replied: Order | None, is_repeat: bool) -> Report:
        shown = replied and shown_by(replied, self.change)
        if replied and shown == "pending":
            return self._pending(replied, is_repeat)
        if shown == "made" or shown == "failed":
            return self._report(shown, replied)
        # After an unchanged reply the key is freed, so a shop that acts late is waited for.
        is_unchanged = bool(replied and is_open_to(replied, self.change))
        is_doubtful = is_unchanged or shown_by(before, self.change) == "failed"
        if is_doubtful and can_show(before, self.change):
            return self._watch() or self._report("ignored", replied or before)
        now = self.shop.glance(self.change.order_id)
        return (now and self._settled_by(now)) or self._report("accepted", replied or now)

    def _pending(self, replied: Order, is_repeat: bool) -> Report:
        """The reply to a repeat may be a stored one, which the order has since left behind."""
        now = self.shop.glance(self.change.order_id)
        if now and is_repeat and shown_by(now, self.change) == "failed":
            return self._report("failed", now)
        return (now and self._settled_by(now)) or self._report("pending", replied)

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
            is_tracked = shown == "pending" and can_show(order, self.change)
            return self._report(shown, order).model_copy(update={"is_tracked": is_tracked})
        # A failure that the order showed before the request is that of an earlier one.
        if shown == "failed" and self.before and self.before.status != order.status:
            return self._report("failed", order)
        return self._report("refused", order) if rules_out(order, self.change) else None

    def _report(self, finding: Finding, order: Order | None) -> Report:
        return Report.on(self.change, finding, order)

    def _unconfirmed(self, cause: Exception) -> UnconfirmedError:
        is_checkable = not self.before or can_show(self.before, self.change)
        return (UnconfirmedError if is_checkable else UncheckableError)(
            f"The {NOUN[self.change.action]} was sent, and the order does not confirm it. "
            f"{type(cause).__name__}: {safe_message(cause)}"
        )


def _may_have_arrived(error: Exception) -> bool:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return not (isinstance(error, OrderRefusedError | CircuitOpenError) or status in _TURNED_AWAY)
