"""OpenTelemetry spans. Other rooms load only `switch` and `tags`, which do not import it."""
