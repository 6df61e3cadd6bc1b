"""The checkpointer, and the ledger that lives beside its checkpoints."""

from agentkit.store._checkpointer import Checkpointer
from agentkit.store._checkpointer import ledger_of as ledger_of
from agentkit.store._checkpointer import open_tables as open_tables
from agentkit.store._checkpointer import to_save as to_save
from agentkit.store._checkpointer import writes_to_save as writes_to_save
from agentkit.store._database import WAIT_SECONDS as WAIT_SECONDS
from agentkit.store._database import Row as Row
from agentkit.store._database import Session as Session
from agentkit.store._database import dump as dump
from agentkit.store._deliveries import Delivery as Delivery
from agentkit.store._effects import Claim as Claim
from agentkit.store._effects import Effect as Effect
from agentkit.store._effects import doubt_about as doubt_about
from agentkit.store._effects import ticket_to_undo as ticket_to_undo
from agentkit.store._events import Progress as Progress
from agentkit.store._handle import RunHandle as RunHandle
from agentkit.store._ledger import Ledger as Ledger
from agentkit.store._levels import Level as Level
from agentkit.store._levels import parting as parting
from agentkit.store._messages import Mark as Mark
from agentkit.store._messages import SideMessage as SideMessage
from agentkit.store._open import open_checkpointer
from agentkit.store._pruning import Pruned, prune
from agentkit.store._replies import KeyedCall as KeyedCall
from agentkit.store._requests import TERMS_KEY as TERMS_KEY
from agentkit.store._requests import Pause as Pause
from agentkit.store._requests import Request as Request
from agentkit.store._requests import Standing as Standing
from agentkit.store._requests import is_escalation as is_escalation
from agentkit.store._requests import terms_of as terms_of
from agentkit.store._requests import without_terms as without_terms
from agentkit.store._review_items import Item as Item
from agentkit.store._review_lists import Filters as Filters
from agentkit.store._review_lists import Place as Place
from agentkit.store._review_lists import View as View
from agentkit.store._runs import RunTerms as RunTerms
from agentkit.store._saving import Save as Save
from agentkit.store._saving import SaveFilter as SaveFilter
from agentkit.store._scope import EVERYONE as EVERYONE
from agentkit.store._scope import NO_TENANT as NO_TENANT
from agentkit.store._scope import Scope as Scope
from agentkit.store._signals import Signal as Signal
from agentkit.store._spending import SPENDING_KEY as SPENDING_KEY
from agentkit.store._spending import Amount as Amount
from agentkit.store._spending import Spending as Spending
from agentkit.store._threads import ASIDE as ASIDE
from agentkit.store._threads import Status as Status
from agentkit.store._threads import Thread as Thread
from agentkit.store._tickets import Action as Action
from agentkit.store._tickets import Ticket as Ticket
from agentkit.store._tickets import is_ticket as is_ticket
from agentkit.store._verdicts import Verdict as Verdict
from agentkit.store._verdicts import parts_of as parts_of
from agentkit.store._verdicts import types_in as types_in
from agentkit.store._voting import Ballot as Ballot
from agentkit.store._voting import check_allowed as check_allowed
from agentkit.store._voting import same_person as same_person

# The other names are for the rooms above, and are no part of the public surface.
__all__ = ["Checkpointer", "Pruned", "open_checkpointer", "prune"]
