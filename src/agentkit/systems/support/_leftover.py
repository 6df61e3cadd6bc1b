"""The words of a message that its reading does not account for.

Only a message with none left over is acted on at once. So a word that is missing from these lists
costs the customer a confirmation, and never files what they did not ask for.
"""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FRAMING = _words(
    """a an the to for of on from in with my our me us i id im ive we it its this that thats
    order orderid number no nr purchase package parcel item is am be would like want wanna need
    wish please kindly can could may get have give send make do put issue process request ask
    just simply also then now right away immediately asap today still actually really instead so
    and hi hey hello hiya dear team sir madam ok okay yes yeah sure thanks thank cheers sorry
    damn bloody full whole entire all amount money back complete only rest remainder max maximum
    same but"""
)
AGREEING = FRAMING - {"but", "no", "only"} | _words(
    """y ya yea yep yup yess correct exactly absolutely definitely certainly confirm confirmed go
    ahead proceed course why sounds good great fine alright lovely perfect appreciate much
    very one"""
)
ENQUIRING = FRAMING | _words(
    """where when what how whats has did does will was been got yet any news update updates status
    track tracking check checking look up tell know about arrive arrived delivered delivery ship
    shipped ships here there long happened happening going eta its stuff regarding"""
)
REGRETTING = FRAMING - {"only", "still", "but"} | _words(
    """dont not never mind nevermind longer anymore any more changed after wait oh oops withdraw
    cancel stop drop undo scrap take forget about call off refund cancellation return keep ill
    ignore disregard scratch"""
)

_POLITE = re.compile(
    r"\b(?:(?:was |am )?wondering if|if (?:you (?:can|could|would)|possible)|"
    r"(?:can|could|would|will|thank) you|why not)\b(?: you could)?"
)
_CONDITION = re.compile(r"\b(?:if|unless|until|otherwise|in case|or else|later|tomorrow|maybe)\b")
NEGATION = re.compile(r"\b(?:not|never|dont|wont|cant|didnt|isnt|wait|keep|leave|forget)\b")


def leftover(text: str, known: frozenset[str] = FRAMING) -> list[str]:
    """`text` is in the normal form, without the parts that were read."""
    return [word for word in re.findall(r"\w+", _POLITE.sub(" ", text)) if word not in known]


def has_condition(text: str) -> bool:
    return bool(_CONDITION.search(_POLITE.sub(" ", text)))
