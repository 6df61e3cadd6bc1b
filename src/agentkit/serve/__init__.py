"""An HTTP server over Runners: an approval inbox for any graph, and the support chat."""

from agentkit._common.extras import needs_extra

with needs_extra("serve", "The server"):
    from ._access import Reviewer, load_reviewers
    from ._app import create_app
    from ._guards import Limits
    from ._guards import is_loopback as is_loopback

# The other names are for the rooms above, and are no part of the public surface.
__all__ = ["Limits", "Reviewer", "create_app", "load_reviewers"]
