"""Ask a chat model for a validated object, and count its cost."""

from ._ask import aask, ask
from ._load import load_model
from ._meter import Meter as Meter
from ._meter import current_meter as current_meter
from ._reply import is_cut_off as is_cut_off
from ._reply import is_refusal as is_refusal
from ._streams import CutOffMarker as CutOffMarker
from ._usage import Usage
from ._usage import usage_of_call as usage_of_call

# The other names are for the rooms above, and are no part of the public surface.
__all__ = ["Usage", "aask", "ask", "load_model"]
