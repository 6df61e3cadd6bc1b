"""What the webhook, Slack and email share."""

from hashlib import sha256
from typing import Any
from urllib.parse import quote, urlsplit

from agentkit._common.settings import check_amount, check_url
from agentkit.errors import AgentKitError, ConfigurationError


class HttpError(AgentKitError):
    """Not the client's own error, which may quote the URL. `is_transient` reads `response`."""

    def __init__(self, message: str, response: Any) -> None:
        super().__init__(message)
        self.response = response


class Sender:
    """Its `repr` shows the host, and a digest that tells two addresses there apart."""

    def __init__(self, host: str, address: str, base_url: str | None, timeout: float) -> None:
        check_amount("timeout", timeout)
        if base_url is not None:
            check_url("base_url", base_url)
            if {*base_url} & {*"?# \n"} or "@" in urlsplit(base_url).netloc:
                raise ConfigurationError(
                    "base_url is where agentkit's pages are served, such as https://host/agent. "
                    "It takes no login, query, fragment or space."
                )
        self._shown = f"{host} {sha256(address.encode()).hexdigest()[:8]}"
        self._base_url, self._timeout = base_url, timeout

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._shown}>"

    def _link_to(self, request_id: str) -> str | None:
        return self._base_url and f"{self._base_url.rstrip('/')}/review#{quote(request_id)}"


def host_of_secret_url(name: str, url: str) -> str:
    """As `check_url`, but a webhook's path is often its secret, so the error shows nothing."""
    try:
        check_url(name, url if isinstance(url, str) else "")
    except ConfigurationError:
        pass
    else:
        return str(urlsplit(url).hostname)
    raise ConfigurationError(f"{name} must look like http://localhost:8080 or https://host/path.")
