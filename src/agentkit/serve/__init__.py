"""An HTTP server over Runners: routes for the user's own app, or a whole app."""

from agentkit._common.extras import needs_extra

with needs_extra("serve", "The server"):
    from ._access import Reviewer, load_reviewers
    from ._api import make_api
    from ._app import create_app
    from ._caller import Caller
    from ._guards import Limits
    from ._guards import is_loopback as is_loopback
    from ._oidc import oidc_identify
    from ._sweeping import sweeping

# The other names are for the rooms above, and are no part of the public surface.
__all__ = [
    "Caller",
    "Limits",
    "Reviewer",
    "create_app",
    "load_reviewers",
    "make_api",
    "oidc_identify",
    "sweeping",
]
