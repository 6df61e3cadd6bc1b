"""What a customer wants, as far as English words alone can tell.

The patterns read a normal form: lower case, with no apostrophes, typos in the key words mended,
and `orderid` for each order number.
"""

import re
from difflib import get_close_matches
from functools import lru_cache, partial

from agentkit import Faq, RuleClassifier
from agentkit.systems.support._order_ids import PLACEHOLDER, OrderIds
from agentkit.systems.support.state import Change

LABELS: dict[str, str] = {
    "faq": "A general question about the shop: how something works, a policy, a price or a time.",
    "order_status": "A question about the customer's own order, also whether it could be changed.",
    "refund": "A request to refund or return an order now.",
    "cancel": "A request to cancel an order now.",
    "human": "A request to talk to a person, or a complaint that needs one.",
    "greeting": "Only a greeting or thanks.",
}
"""The labels that the router knows, and their meanings for a model."""

_KEY_WORDS = "refund refunded cancel cancelled cancellation order status package tracking".split()  # noqa: SIM905
_NO_TYPOS = {
    "cancer",
    "chance",
    "refuse",
    "refused",
    "refuel",
    "older",
    "odder",
    "orders",
    "states",
    "statue",
}
_SLANG = {"u": "you", "ur": "your", "pls": "please", "plz": "please", "wanna": "want to"}
_SLANG |= {"wheres": "where is", "whats": "what is", "canceled": "cancelled", "cant": "can not"}

_THING = r"(?:orders?|package|parcel|delivery|shipment|purchase|items?|stuff)"
_CHANGES: dict[Change, re.Pattern[str]] = {
    "cancel": re.compile(
        r"\bcancel(?:l?ation|l?ing|led)?\b(?! (?:my |the |our |this )?(?:\w+ )?"
        r"(?:subscription|newsletter|account|membership|emails?|card|request|refund|policy|fees?))"
        rf"|\b(?:call off|stop|(?:dont|do not) (?:ship|send)) (?:my |the )?(?:{_THING}|orderid)"
        rf"|\bno longer (?:want|need) (?:my |the |this )?(?:{_THING}|orderid|it\b)"
        rf"|\b(?:dont|do not) (?:want|need) (?:my |the |this )?(?:{_THING}|orderid|it) any ?more"
    ),
    "refund": re.compile(
        r"\b(?:refund(?:ed|ing|able)?|reimburs\w+)\b(?! polic)"
        r"|\b(?:money|cash|pay me|want it all) back\b"
        r"|(?:(?<=dollars )|(?<=euros )|(?<=pounds )|(?<=\d ))back\b(?! (?:in|then|when)\b)"
        r"|\breturn(?:ed)?\b(?! (?:polic|label|window|address|shipping|my call))"
        r"|\bsend(?:ing)? (?:\w+ ){0,2}back\b"
    ),
}
_CLAUSE = re.compile(r"(?:[^.,;!?\n]|(?<=\d)[.,](?=\d))+[.,;!?]?")
_JOINT = re.compile(r" (?=(?:but|so|because|since|just|instead|otherwise|and (?:i|please|can))\b)")
_NEW_SUBJECT = re.compile(r"\band (?=want|would|need|id |im )")
# What stands before the verb decides whether it is refused, asked about or asked for.
_REFUSING = re.compile(
    r"\b(?:dont|do not|didnt|never|not|no|stop the|cancel (?:the|my)|rather than|instead of)"
    r"(?: (?:actually|really|want|wanting|need|mean|wish|ask|asking|looking|after|for|you|to|a|an|"
    r"any|the|it|my|order|orderid|be|longer|asked|told|said|wanted|meant))* $"
)
_REQUESTING = re.compile(
    r"\b(?:(?:can|could|would|will) (?:you|someone|somebody)(?! (?:please )?(?:tell|check|explain|"
    r"confirm|let|say|see))|(?:can|could|may) (?:i|we) (?:please|(?:just )?(?:get|have))|"
    r"(?:would|id) like(?! to (?:know|ask|check|understand|find))|(?:if|way) you (?:can|could))\b"
)
_ASKING = re.compile(
    r"^\W*(?:(?:hi|hey|hello|ok|okay|and|so|but|also|um) )*(?:can|could|may|am|is|are|was|were|"
    r"has|have|did|do (?:i|you|we)|does|will|would|should|what|when|where|why|who|which|any)\b"
    r"|\b(?:how|if|whether|wonder\w*|possible|eligible|status|update|thinking|considering|might|"
    r"maybe|know|tell me|explain|check|waiting|already|received (?:my|the|a) $|got (?:my|the|a) $|"
    r"thanks? (?:you )?for|(?:was|been|got|you|i|we) (?=$))\b"
)
_LATE_CHANGE = re.compile(r"\b(?:want|need|like|get|have|make sure)\b")
_ABOUT_MY_ORDER = re.compile(
    rf"\b(?:where|when|status|update|track\w*|check|happen\w*|eta|has|did|is)\b.*\b(?:my|our) "
    rf"(?:\w+ )?(?:{_THING}|refund)\b|\border status\b|\b(?:my|our) {_THING} .*(?:late|missing|"
    r"lost|stuck|delayed|(?:nt|not|never) \w+|yet|status)\b|\b(?:received?|got|get) "
    rf"(?:my|our) {_THING}\b"
)
_ABOUT_IT = re.compile(
    r"\b(?:where is|when (?:will|does|did|is)|has|did|is|was|track|status of) (?:it|that|this)\b"
    r"(?! (?:possible|safe|secure|free|true|ok|okay|a|an)\b)|\bany (?:updates?|news)\b|"
    r"^\W*(?:what is the |and the )?status\W*$"
)
_GENERAL = re.compile(
    r"\b(?:how (?!is\b|much longer)|where (?:do|can|should) (?:i|we)|polic|what if)"
)
_PERSON = (
    r"(?:human|person|agent|representative|rep|manager|supervisor|operator|someone|somebody|"
    r"colleague|staff|customer (?:service|care|support))"
)
_WANTS_PERSON = re.compile(
    rf"\b(?:talk|speak|chat|connect|transfer|pass|put me|get me)\b(?: \w+){{0,4}} {_PERSON}\b"
    rf"|\b(?:want|need) (?:an? |the |your )?{_PERSON}\b(?! to (?:refund|cancel|check))"
    rf"|\b(?:real|live|actual) {_PERSON}\b"
    rf"|^\W*(?:an? )?(?:{_PERSON}\W*)+(?:please|now)?\W*$"
    r"|\b(?:any|some)one i can (?:talk|speak)|\bcall me back\b"
    rf"|\b(?:can|could) (?:an? )?{_PERSON} (?:please )?(?:help|call|contact)\b"
    r"|\b(?:complaint|lawyer|legal action|chargeback|fraud\w*|charged twice|double charged)\b"
)
_UNWANTED = re.compile(r"\b(?:dont|do not|no need|rather not|without) (?:\w+ ){0,3}$")
_PLEASANTRY = re.compile(
    r"(?:\W*(?:hi+|hey+|hello|hiya|good (?:morning|afternoon|evening|day)|there|thanks?|thx|ty|"
    r"thank you|cheers|bye|goodbye|ok|okay|great|perfect|cool|awesome|so much|very much|a lot|"
    r"for (?:your|the) \w+|thats all|how are you|help)\b)+\W*"
)


def support_rules(
    faq: Faq, *, order_id_pattern: str | re.Pattern[str] | None = None
) -> RuleClassifier:
    """The support system's default classifier: English rules, then overlap with the FAQ."""
    ids = OrderIds(order_id_pattern)

    @lru_cache(maxsize=16)  # Each label's rule asks about the same message.
    def label_of(text: str) -> str | None:
        return Wording(text, ids).label()

    def holds(label: str, text: str) -> bool:
        return label_of(text) == label

    rules = {label: partial(holds, label) for label in LABELS if label != "faq"}
    return RuleClassifier({**rules, "faq": faq})


class Wording:
    """One message, in the normal form."""

    def __init__(self, message: str, ids: OrderIds) -> None:
        text = re.sub("['\u2019`]", "", ids.masked(message).casefold())
        self.text = re.sub(r"[^\S\n]+", " ", re.sub(r"[a-z]+", _mended, text)).strip()
        self._has_id = PLACEHOLDER in self.text

    def label(self) -> str | None:
        """`None` leaves the message to the FAQ."""
        wanted = _WANTS_PERSON.search(self.text)
        if wanted and not _UNWANTED.search(self.text[: wanted.start()]):
            return "human"
        if requested := [change for change, stance in self._stances() if stance == "requested"]:
            return requested[0]
        is_general = _GENERAL.search(self.text)
        is_mine = _ABOUT_MY_ORDER.search(self.text) or _ABOUT_IT.search(self.text)
        about_it = self.change_that_is("asked") and re.search(
            r"\b(?:cancel|refund|return) (?:it|that)\b", self.text
        )
        is_numbered = re.fullmatch(
            r"(?:(?:status|track|where is|check)(?: of)? )?\d+\W*", self.text
        )
        if self._has_id or is_numbered or ((is_mine or about_it) and not is_general):
            return "order_status"
        return "greeting" if _PLEASANTRY.fullmatch(self.text) else None

    def change_that_is(self, wanted: str) -> Change | None:
        """The first change that the message has `asked` about, or `refused`."""
        return next((change for change, stance in self._stances() if stance == wanted), None)

    def around_the_request(self) -> str | None:
        """The rest of the clause in which it first asks for a change, if it does."""
        for clause, found, _ in self._mentions():
            if _stance(clause, found) == "requested":
                before = _NEW_SUBJECT.split(clause[: found.start()])[-1]
                after = re.split(r"\b(?:and|as|not orderid)\b", clause[found.end() :])[0]
                return f"{before} {after}"
        return None

    def _stances(self) -> list[tuple[Change, str]]:
        """Each mention of a change: `requested`, `asked` about, or `refused`."""
        return [(change, _stance(clause, found)) for clause, found, change in self._mentions()]

    def _mentions(self) -> list[tuple[str, re.Match[str], Change]]:
        clauses = [part for whole in _CLAUSE.findall(self.text) for part in _JOINT.split(whole)]
        return [
            (clause, found, change)
            for change, pattern in _CHANGES.items()
            for clause in clauses
            for found in pattern.finditer(clause)
        ]


def _stance(clause: str, found: re.Match[str]) -> str:
    before, after = clause[: found.start()], clause[found.end() :]
    if _REFUSING.search(before):
        return "refused"
    if _REQUESTING.search(before) and not re.search(r"\b(?:how|if i|when|whether)\b", before):
        return "requested"
    # "It was refunded" reports something, and "I want it refunded" asks for it.
    is_report = found[0].endswith("ed") and not _LATE_CHANGE.search(before)
    is_topic = re.match(r" (?:status|update|times?|process|question|rules?|options?)\b", after)
    is_command = not before.strip() and PLACEHOLDER in after
    is_question = clause.endswith("?") and "please" not in clause and not is_command
    return (
        "asked" if _ASKING.search(before) or is_report or is_topic or is_question else "requested"
    )


def _mended(word: re.Match[str]) -> str:
    typed = _SLANG.get(word[0], word[0])
    if not 4 <= len(typed) <= 14 or typed in _NO_TYPOS or typed == PLACEHOLDER:
        return typed
    if typed.endswith(("ing", "able", "s")) or typed in ("track", "ordered"):
        return typed  # Another form of the word, whose grammar matters.
    alike = [key for key in _KEY_WORDS if key[0] == typed[0]]
    return next(iter(get_close_matches(typed, alike, n=1, cutoff=0.8)), typed)
