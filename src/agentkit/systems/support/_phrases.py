"""English phrases that are evidence of what a message means, in the normal form of `Wording`."""

import re

from agentkit.search.text import keywords

_VERB = r"(?:refund\w*|reimburse\w*|cancel\w*|return\w*|back|send|where is|track|status of)"
IT = re.compile(
    rf"\b(?:{_VERB}|want|need)(?: for| on| of| me)* (?:it|(?:this|that)(?: one| order)?)"
    r"(?=\W*$|\W+(?:please|then|now|back|instead|anyway|thanks?|for me|any ?more|"
    r"refund|cancel)|[.,!;])"
    r"|^\W*(?:(?:yes|yeah|for|its|it is)\W+)*(?:the same|same|that|this)(?: one| order)\W*$"
)
ITEM = re.compile(
    rf"\b{_VERB}(?: for| on| of| me| just| only| one)*"
    r" (?:my|the|our|those|these|that|this|an?) ((?:[^\W\d]+ ?){1,3})"
)
OWNED = re.compile(r"\b(?:my|your) ([^\W\d]+)")
ANOTHER = re.compile(
    r"\b(?:(?:other|another|different|previous|earlier|older|newer|first|second|third|wrong)"
    r" (?:\w+ )?(?:orders?|ones?|package|parcel|purchase)|the other|both|"
    r"not (?:that|this) (?:one|order))\b"
)
# They name an order, or go on after its name, without saying which.
NO_ITEM = keywords(
    """order orders orderid package parcel delivery shipment purchase item items stuff thing one
    refund cancellation money amount payment full whole entire partial please now today asap back
    thanks instead anymore immediately status update number rest difference"""
).keys()
ASKS_STATUS = re.compile(
    r"\b(?:where|when|status|track\w*|updates?|news|eta|arriv\w+|ship(?:ped|s)|delivered|check|"
    r"happen\w*|look(?:ing)? up)\b"
)
PROBLEM = re.compile(
    r"(?:\b(?:never|not|nothing|nobody|no \w+)|nt) (?:\w+ ){0,2}?(?:got|get|gotten|receiv\w+|"
    r"arriv\w+|came|come|here|there|work\w*|fit\w*|show\w*|turn\w*)\b"
    r"|\b(?:delivered|arrived|came),? but\b"
    r"|(?<!nothing )(?<!not )\b(?:broken?|damaged|cracked|smashed|shattered|faulty|defective|"
    r"dented|scratched|torn|leak\w+|missing|stolen|empty|stopped working|"
    r"wrong (?!order|one|number|address))"
)
SUPPOSING = re.compile(r"\b(?:if|in case|policy|warranty|guarantee)\b")
YES = re.compile(
    r"\b(?:y|ya|yes+|yeah?|yep|yup|sure|ok|okay|please|do (?:it|that)|fine|alright|right|correct|"
    r"exactly|absolutely|definitely|certainly|confirm\w*|go|proceed|course|why not|good|great|"
    r"appreciate|thats (?:it|the one))\b"
)
COURTESY = re.compile(
    r"\b(?:thanks?|thx|ta|cheers|k|ok|okay|great|lovely|perfect|brilliant|hi|hey|hello|bye|"
    r"good (?:morning|afternoon|evening))\b"
)
NO = re.compile(
    r"\W*(?:(?:actually|oh|ok|okay|um+|sorry|wait|please)\W+)*"
    r"(?:no+|nope|nah|never ?mind|not now|not yet|"
    r"forget (?:it|that|about)|leave it|dont(?: do| bother|\W*$)|stop\W*$|i(?:ll| will) keep|"
    r"i(?:ve| have)? changed my mind)\b(?! (?:idea|clue|one|body))[^?]*"
)
CORRECTS = re.compile(r"\b(?:sorry|oops|meant?|typo|actually|wrong|mistake|should be)\b|^\W*no\b")
AGAIN = re.compile(
    r"\b(?:again|retry|once more|another (?:go|try))\b|^\W*(?:and |\w+ about )?now\W*$"
)
WITHDRAWS = re.compile(
    r"\bwithdraw|\b(?:cancel|stop|drop|undo|scrap|take back|forget(?: about)?|call off|ignore)"
    r" (?:my|the|that|this) (?:\w+ )?(?:request|refund|cancellation|return)\b"
)
REGRETS = re.compile(
    r"\b(?:changed my mind|never ?mind|mistake|keep (?:it|the order|my order)|after all|"
    r"forget it|undo|no wait|still want|ignore|disregard|scratch that)\b"
)
BEFORE_A_MERE_MENTION = re.compile(
    r"\b(?:dont|do not|not|never|how|if|whether|why|did|what)\b[^.,;!]*$"
)
CONTACT = re.compile(r"[^\s@]@[^\s@]+\.\w|(?<![\w-])\+?(?:\d[ ()./-]{0,2}){7,15}(?!\w)")
