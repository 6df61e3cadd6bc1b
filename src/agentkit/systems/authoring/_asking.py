"""The words that shape a question, but that its answer need not hold."""

import re

from agentkit.search.text import keywords, stems

ASKING = keywords(
    "actually avoid become called come compare describe difference exactly explain get give go "
    "happen introduction kind know known like located long make many mean much need overview "
    "please possible prevent purpose really reason role same show summarise summarize take tell "
    "thing use used want way work"
)
_PLEASANTRY = re.compile(
    r"(?:^|(?<=[.!?,] ))(?:hi|hello|hey|(?:hi|hello) there|good (?:morning|evening)|thanks|"
    r"thank you|sorry|ok|so|also|in general|how are you|(?:can|could) you help(?: me)?)"
    r"(?:[,.!?] *|$)|, (?:please|briefly|thanks)(?=[.!?]*$)",
    re.I,
)
# For each language: the words that open a question, and the others that only shape one.
_OTHER_LANGUAGES = [
    (
        "wie was wann wer wen wem wo woher wohin warum wieso welche welcher welches welchen "
        "kann darf muss gibt ist sind wird werden habe",
        "viel viele lang lange hoch oft ich wir man sie es mein meine der die das den dem des ein "
        "eine einen und oder für von zu mit bei im auf ab hat haben",
    ),
    (
        "comment combien quand qui où pourquoi quel quelle quels quelles que qu est puis peut",
        "ce je nous vous il y mon ma mes le la les l un une de du des et ou pour dans en sont",
    ),
    (
        "cómo cuánto cuánta cuántos cuántas cuándo quién dónde qué cuál cuáles puedo hay",
        "el la los las un una de del y o por para en con mi mis se es son está tengo tiene",
    ),
    (
        "come quanto quanta quanti quante quando chi dove perché quale qual quali cosa che posso",
        "il lo la i gli le l un una di del della e o per con mio mia si è sono ho ha",
    ),
    (
        "como quanto quanta quantos quantas quando quem onde qual quais que posso",
        "o os um uma de da dos das e ou por para em na com meu minha se é são tenho tem",
    ),
    (
        "hoe hoeveel wat wanneer wie waar waarom welke welk kan mag moet",
        "lang vaak ik wij we mijn de het een en van voor met op er zijn heb heeft wordt worden",
    ),
    (
        "jak ile ilu co kiedy kto gdzie dlaczego czy jaki jaka jakie który która które",
        "długo często mogę można mam ma jest są się mój moja w z na do od dla i lub",
    ),
]
_FOREIGN = [(set(stems(opening)), set(stems(others))) for opening, others in _OTHER_LANGUAGES]
_ENGLISH = re.compile(r"\b(?:the|what|how|who|when|where|which|why|does|and|with)\b", re.I)


def without_pleasantries(question: str) -> str:
    return _PLEASANTRY.sub("", question).strip() or question


def topic(question: str) -> dict[str, str]:
    """The keywords that an answer should cover."""
    found = keywords(without_pleasantries(question))
    shaping = _foreign_words(question) or ASKING.keys()
    return {stem: word for stem, word in found.items() if stem not in shaping} or found


def _foreign_words(question: str) -> set[str]:
    """The shaping words of the language that it is asked in. None if that is English."""
    if _ENGLISH.search(question):
        return set()
    words = stems(question)
    known = (first | rest for first, rest in _FOREIGN if first.intersection(words[:3]))
    best = max(known, key=lambda each: len(each.intersection(words)), default=set())
    return best.intersection(keywords(question))
