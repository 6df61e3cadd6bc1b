"""From a Postgres URL as SQLAlchemy, asyncpg, JDBC, Django, Rails or Prisma take it, to libpq's."""

import re
from urllib.parse import quote, unquote

_CREDENTIALS = re.compile(r"(?P<user>[^:/?]*):(?!\d+/[^@]*\?)(?P<password>.*)@(?=[^@]*$)", re.S)
_SEARCH_PATH_OPTION = re.compile(r"(?:^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)")
_SCHEMA_NAMES = ("schema", "currentSchema", "search_path", "schema_search_path")
# These tune another driver's pool, statement cache or timers.
_IGNORED = {
    "async_fallback",
    "command_timeout",
    "conn_health_checks",
    "conn_max_age",
    "connection_limit",
    "defaultRowFetchSize",
    "max_cacheable_statement_size",
    "max_cached_statement_lifetime",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "max_overflow",
    "pgbouncer",
    "pool",
    "pool_pre_ping",
    "pool_recycle",
    "pool_size",
    "pool_timeout",
    "preferQueryMode",
    "prepareThreshold",
    "prepare_threshold",
    "preparedStatementCacheQueries",
    "preparedStatementCacheSizeMiB",
    "prepared_statement_cache_size",
    "prepared_statements",
    "reWriteBatchedInserts",
    "socketTimeout",
    "socket_timeout",
    "statement_cache_size",
    "stringtype",
    "tcpKeepAlive",
}
# libpq's name for an option, and for those of its values that differ.
_RENAMED: dict[str, tuple[str, dict[str, str]]] = {
    "ApplicationName": ("application_name", {}),
    "channelBinding": ("channel_binding", {}),
    "connectTimeout": ("connect_timeout", {}),
    "gssEncMode": ("gssencmode", {}),
    "loginTimeout": ("connect_timeout", {}),
    "ssl": ("sslmode", {"true": "require", "false": "disable"}),
    "targetServerType": ("target_session_attrs", {"master": "primary"}),
    "timeout": ("connect_timeout", {}),
}


def to_libpq(rest: str) -> tuple[str, str | None]:
    """From what follows a URL's `://`, the URL for libpq and the schema that it names."""
    credentials = ""
    if found := _CREDENTIALS.match(rest):
        # Left raw, a password's '@' or '/' would put part of it in the host, and so in errors.
        user, password = (quote(unquote(part), safe="") for part in found.groups())
        credentials, rest = f"{user}:{password}@", rest[found.end() :]
    place, _, query = rest.partition("?")
    pairs = (option.partition("=") for option in query.split("&") if option)
    options = {name: unquote(value) for name, _, value in pairs}
    schema = _take_schema(options)
    for theirs, (ours, values) in _RENAMED.items():
        if (value := options.pop(theirs, None)) is not None:
            options.setdefault(ours, values.get(value, value))
    if options.pop("sslaccept", "accept_invalid_certs") != "accept_invalid_certs":
        options["sslmode"] = "verify-full"
    kept = (f"{name}={quote(value)}" for name, value in options.items() if name not in _IGNORED)
    return f"postgresql://{credentials}{place}?{'&'.join(kept)}".removesuffix("?"), schema


def _take_schema(options: dict[str, str]) -> str | None:
    if options.get("schema") == "public":  # Prisma writes this into every URL.
        del options["schema"]
    named = [options.pop(name, "") for name in _SCHEMA_NAMES]
    # PgBouncer refuses the `options` parameter.
    if options.get("pgbouncer") == "true" and (startup := options.pop("options", "")):
        named += [path.replace("\\", "") for path in _SEARCH_PATH_OPTION.findall(startup)[-1:]]
        if others := _SEARCH_PATH_OPTION.sub("", startup).strip():
            options["options"] = others
    return next(filter(None, named), None)
