"""From a broker's URL to Celery's settings, with TLS that verifies unless the URL says not to."""

import ssl
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from agentkit.errors import ConfigurationError

_SCHEMES = ("redis", "rediss", "sentinel", "amqp", "amqps")
_TLS_SCHEMES = ("rediss", "amqps")


def _flag(text: str) -> bool:
    return bool(("false", "true", "no", "yes", "0", "1").index(text.lower()) % 2)


def _verify_mode(text: str) -> ssl.VerifyMode:
    return ssl.VerifyMode["CERT_" + text.upper().removeprefix("CERT_")]


def _version(text: str) -> ssl.TLSVersion:
    return ssl.TLSVersion(int(text)) if text.isdigit() else ssl.TLSVersion[text.replace(".", "_")]


# By redis-py's name: how to read the option, and py-amqp's name for it if it has one.
_TLS_OPTIONS: dict[str, tuple[Callable[[str], object], str | None]] = {
    "ssl_ca_certs": (str, "ca_certs"),
    "ssl_ca_data": (str, None),
    "ssl_ca_path": (str, None),
    "ssl_cert_reqs": (_verify_mode, "cert_reqs"),
    "ssl_certfile": (str, "certfile"),
    "ssl_check_hostname": (_flag, "check_hostname"),
    "ssl_ciphers": (str, "ciphers"),
    "ssl_keyfile": (str, "keyfile"),
    "ssl_min_version": (_version, "tls_minimum_version"),
    "ssl_password": (str, None),
}


class ForEachHost(dict[str, Any]):
    """py-amqp's TLS options, which lack the `server_hostname` to check until a host is chosen."""


class Broker(NamedTuple):
    url: str
    tls: dict[str, Any] | None
    transport_options: dict[str, Any]


def parse_broker(text: str) -> Broker:
    """Read one URL, or several with `;` between them for failover."""
    urls, schemes = [], set()
    ours: dict[str, str] = {}
    for url in text.strip().rstrip(";").split(";"):
        schemes.add(_scheme_of(url))
        place, _, query = url.partition("?")
        options = dict(parse_qsl(query))
        # Left in the URL, they would replace all our TLS settings.
        taken = [name for name in options if name.startswith("ssl") or name == "master_name"]
        ours |= {name: options.pop(name) for name in taken}
        urls.append(f"{place}?{urlencode(options)}".removesuffix("?"))
    scheme, *others = schemes
    if others:
        raise ConfigurationError("The broker's URLs must all have the same scheme.")
    transport = {"master_name": ours.pop("master_name")} if "master_name" in ours else {}
    asks_for_tls = _read("ssl", _flag, ours.pop("ssl", "false"))
    tls = _tls(scheme, ours) if scheme in _TLS_SCHEMES or asks_for_tls or ours else None
    return Broker(";".join(urls), tls, transport)


def _scheme_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in _SCHEMES and parts.hostname and parts.port != 0:
            return parts.scheme
    except ValueError:
        pass
    # Given nothing, Celery would try a RabbitMQ on this machine.
    raise ConfigurationError(
        "Workers need a broker. Set AGENTKIT_BROKER_URL to one like redis://HOST:6379/0, "
        "with any password percent-encoded."
    )


def _tls(scheme: str, given: dict[str, str]) -> dict[str, Any]:
    is_amqp = scheme.startswith("amqp")
    known = {name: row for name, row in _TLS_OPTIONS.items() if row[1] or not is_amqp}
    if given.keys() - known.keys():
        raise ConfigurationError(f"The TLS options of this broker are {', '.join(known)}.")
    tls = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    tls |= {name: _read(name, known[name][0], value) for name, value in given.items()}
    if tls["ssl_cert_reqs"] == ssl.CERT_NONE:
        tls["ssl_check_hostname"] = False
    if not is_amqp:
        return tls
    renamed = {str(known[name][1]): value for name, value in tls.items()}
    checks_hostname = renamed.pop("check_hostname")
    return ForEachHost(renamed) if checks_hostname else renamed


def _read(name: str, reader: Callable[[str], object], value: str) -> Any:
    try:
        return reader(value)
    except (KeyError, ValueError):
        raise ConfigurationError(f"The broker's URL has a bad value for {name}.") from None
