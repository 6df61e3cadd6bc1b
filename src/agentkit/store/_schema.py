"""The ledger's tables. A released migration never changes: a new one is appended."""

from collections.abc import Sequence

from agentkit.errors import StoreError
from agentkit.store import _upgrade_to_3, _upgrade_to_7
from agentkit.store._database import Database, Session

_LEDGER = [
    """
    CREATE TABLE agentkit_threads (
        id TEXT PRIMARY KEY,
        graph TEXT NOT NULL,
        status TEXT NOT NULL,
        checkpoint_id TEXT,
        turn TEXT NOT NULL DEFAULT '',
        requester TEXT,
        error TEXT,
        recipe TEXT,
        lease TEXT,
        lease_seconds DOUBLE PRECISION,
        lease_until DOUBLE PRECISION,
        created_at DOUBLE PRECISION NOT NULL,
        updated_at DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX agentkit_threads_by_status ON agentkit_threads (graph, status, updated_at);

    CREATE TABLE agentkit_runs (
        id TEXT PRIMARY KEY,
        thread_id TEXT NOT NULL,
        graph TEXT NOT NULL,
        kind TEXT NOT NULL,
        idempotency_key TEXT,
        status TEXT NOT NULL,
        error TEXT,
        started_at DOUBLE PRECISION NOT NULL,
        ended_at DOUBLE PRECISION
    );
    CREATE UNIQUE INDEX agentkit_runs_by_key ON agentkit_runs (thread_id, idempotency_key);

    CREATE TABLE agentkit_requests (
        seq SERIAL_KEY,
        id TEXT NOT NULL UNIQUE,
        thread_id TEXT NOT NULL,
        graph TEXT NOT NULL,
        turn TEXT NOT NULL,
        subject TEXT NOT NULL,
        node TEXT,
        interrupt_id TEXT,
        tool_call TEXT,
        name TEXT,
        value TEXT NOT NULL,
        answer_schema TEXT,
        requester TEXT,
        status TEXT NOT NULL,
        votes TEXT NOT NULL DEFAULT '[]',
        answer TEXT,
        answered_by TEXT,
        announced INTEGER NOT NULL DEFAULT 0,
        created_at DOUBLE PRECISION NOT NULL,
        expires_at DOUBLE PRECISION,
        closed_at DOUBLE PRECISION
    );
    CREATE INDEX agentkit_requests_by_subject ON agentkit_requests (thread_id, subject);
    CREATE INDEX agentkit_requests_by_turn ON agentkit_requests (thread_id, turn);
    CREATE INDEX agentkit_inbox ON agentkit_requests (seq) WHERE status = 'open';
    CREATE INDEX agentkit_graph_inbox ON agentkit_requests (graph, seq) WHERE status = 'open';

    CREATE TABLE agentkit_tickets (
        thread_id TEXT NOT NULL,
        id TEXT NOT NULL,
        turn TEXT NOT NULL,
        action TEXT NOT NULL,
        PRIMARY KEY (thread_id, id)
    );

    CREATE TABLE agentkit_effects (
        id TEXT PRIMARY KEY,
        thread_id TEXT NOT NULL,
        ticket_id TEXT NOT NULL,
        lease TEXT NOT NULL,
        action TEXT NOT NULL,
        status TEXT NOT NULL,
        attempt INTEGER NOT NULL,
        result TEXT,
        error TEXT,
        updated_at DOUBLE PRECISION NOT NULL
    );

    CREATE TABLE agentkit_spans (
        thread_id TEXT NOT NULL,
        node TEXT NOT NULL,
        status TEXT NOT NULL,
        started_at DOUBLE PRECISION NOT NULL,
        seconds DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX agentkit_spans_by_thread ON agentkit_spans (thread_id);

    CREATE TABLE agentkit_audit (
        seq SERIAL_KEY,
        thread_id TEXT NOT NULL,
        event TEXT NOT NULL,
        details TEXT NOT NULL,
        created_at DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX agentkit_audit_by_thread ON agentkit_audit (thread_id, seq)
    """,
    """
    CREATE TABLE agentkit_pruned (thread_id TEXT PRIMARY KEY, step INTEGER NOT NULL);

    CREATE TABLE agentkit_spending (
        thread_id TEXT NOT NULL,
        checkpoint_id TEXT NOT NULL,
        id TEXT NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (thread_id, checkpoint_id, id)
    );

    ALTER TABLE agentkit_threads ADD queued INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE agentkit_threads ADD recoveries INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE agentkit_threads ADD sent_at DOUBLE PRECISION;
    CREATE INDEX agentkit_unfinished ON agentkit_threads (graph) WHERE status = 'running';

    ALTER TABLE agentkit_runs ADD tokens BIGINT;
    ALTER TABLE agentkit_runs ADD cost DOUBLE PRECISION;
    ALTER TABLE agentkit_runs ADD unknown TEXT;
    ALTER TABLE agentkit_runs ADD cap_used DOUBLE PRECISION;
    CREATE INDEX agentkit_runs_by_end ON agentkit_runs (ended_at) WHERE ended_at IS NOT NULL;

    CREATE INDEX agentkit_answers ON agentkit_requests (closed_at) WHERE status = 'answered';
    CREATE INDEX agentkit_effects_by_thread ON agentkit_effects (thread_id)
    """,
    """
    ALTER TABLE agentkit_tickets ADD status TEXT NOT NULL DEFAULT 'valid';
    ALTER TABLE agentkit_tickets ADD details TEXT;
    CREATE INDEX agentkit_tickets_by_turn ON agentkit_tickets (thread_id, turn);
    DROP INDEX agentkit_effects_by_thread;
    CREATE INDEX agentkit_effects_by_ticket ON agentkit_effects (thread_id, ticket_id);

    CREATE TABLE agentkit_accounts (
        thread_id TEXT NOT NULL,
        name TEXT NOT NULL,
        calls BIGINT NOT NULL,
        tokens BIGINT NOT NULL,
        cost DOUBLE PRECISION NOT NULL,
        seconds DOUBLE PRECISION NOT NULL,
        stopped TEXT NOT NULL,
        PRIMARY KEY (thread_id, name)
    );
    ALTER TABLE agentkit_spending ADD is_unsaved INTEGER NOT NULL DEFAULT 0;

    ALTER TABLE agentkit_requests ADD checkpoint_id TEXT;
    UPDATE agentkit_requests SET checkpoint_id =
        (SELECT t.checkpoint_id FROM agentkit_threads t WHERE t.id = thread_id)
        WHERE status = 'open';
    CREATE TABLE agentkit_dropped_requests (
        id TEXT PRIMARY KEY,
        seq BIGINT NOT NULL,
        dropped_at DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX agentkit_thread_inbox ON agentkit_requests (thread_id, seq) WHERE status = 'open';
    CREATE INDEX agentkit_name_inbox ON agentkit_requests (name, seq) WHERE status = 'open';
    CREATE INDEX agentkit_graph_name_inbox ON agentkit_requests (graph, name, seq)
        WHERE status = 'open';
    CREATE INDEX agentkit_expiries ON agentkit_requests (expires_at) WHERE status = 'open';
    CREATE INDEX agentkit_graph_expiries ON agentkit_requests (graph, expires_at)
        WHERE status = 'open';
    CREATE INDEX agentkit_unannounced ON agentkit_requests (graph, announced, created_at)
        WHERE status = 'open' AND announced = 0;

    CREATE INDEX agentkit_threads_of_status ON agentkit_threads (status);
    ALTER TABLE agentkit_threads ADD companion_of TEXT;
    CREATE INDEX agentkit_companions ON agentkit_threads (companion_of)
        WHERE companion_of IS NOT NULL;
    UPDATE agentkit_threads SET companion_of = substr(id, 1, length(id) - 6)
        WHERE length(id) > 6 AND substr(id, length(id) - 5) = '#aside'
    """,
    """
    ALTER TABLE agentkit_threads ADD cancel_by TEXT;
    CREATE INDEX agentkit_cancels ON agentkit_threads (graph) WHERE cancel_by IS NOT NULL;
    ALTER TABLE agentkit_effects ADD reply TEXT
    """,
    """
    ALTER TABLE agentkit_threads ADD tenant TEXT NOT NULL DEFAULT '';
    ALTER TABLE agentkit_threads ADD started_by TEXT;
    ALTER TABLE agentkit_threads ADD needs TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE agentkit_threads ADD trace TEXT;
    ALTER TABLE agentkit_requests ADD tenant TEXT NOT NULL DEFAULT '';
    ALTER TABLE agentkit_audit ADD tenant TEXT NOT NULL DEFAULT '';
    ALTER TABLE agentkit_effects ADD tenant TEXT NOT NULL DEFAULT '';
    CREATE INDEX agentkit_tenant_inbox ON agentkit_requests (tenant, seq) WHERE status = 'open';

    ALTER TABLE agentkit_threads ADD events BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE agentkit_threads ADD events_before_run BIGINT NOT NULL DEFAULT 0;
    CREATE TABLE agentkit_events (
        thread_id TEXT NOT NULL,
        last BIGINT NOT NULL,
        events TEXT NOT NULL,
        created_at DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (thread_id, last)
    );
    CREATE INDEX agentkit_events_by_age ON agentkit_events (created_at);

    CREATE TABLE agentkit_replies (
        id TEXT PRIMARY KEY,
        fingerprint TEXT NOT NULL,
        thread_id TEXT NOT NULL,
        attempt TEXT,
        held_until DOUBLE PRECISION NOT NULL,
        reply TEXT,
        created_at DOUBLE PRECISION
    );
    CREATE INDEX agentkit_replies_by_thread ON agentkit_replies (thread_id);
    CREATE INDEX agentkit_replies_by_age ON agentkit_replies (created_at);

    CREATE TABLE agentkit_deliveries (
        request_id TEXT NOT NULL,
        target TEXT NOT NULL,
        thread_id TEXT NOT NULL,
        token TEXT,
        held_until DOUBLE PRECISION NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 1,
        due_at DOUBLE PRECISION NOT NULL DEFAULT 0,
        done INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (request_id, target)
    );
    CREATE INDEX agentkit_deliveries_by_thread ON agentkit_deliveries (thread_id)
    """,
    """
    ALTER TABLE agentkit_requests ADD awaits TEXT;
    ALTER TABLE agentkit_requests ADD wake_at DOUBLE PRECISION;
    ALTER TABLE agentkit_requests ADD timers TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE agentkit_requests ADD notices TEXT NOT NULL DEFAULT '[]';
    DROP INDEX agentkit_expiries;
    DROP INDEX agentkit_graph_expiries;
    CREATE INDEX agentkit_due ON agentkit_requests (coalesce(wake_at, expires_at))
        WHERE status = 'open';
    CREATE INDEX agentkit_graph_due ON agentkit_requests (graph, coalesce(wake_at, expires_at))
        WHERE status = 'open';
    DROP INDEX agentkit_inbox;
    DROP INDEX agentkit_graph_inbox;
    DROP INDEX agentkit_tenant_inbox;
    CREATE INDEX agentkit_inbox ON agentkit_requests (seq) WHERE status = 'open' AND awaits IS NULL;
    CREATE INDEX agentkit_graph_inbox ON agentkit_requests (graph, seq)
        WHERE status = 'open' AND awaits IS NULL;
    CREATE INDEX agentkit_tenant_inbox ON agentkit_requests (tenant, seq)
        WHERE status = 'open' AND awaits IS NULL;
    DROP INDEX agentkit_name_inbox;
    DROP INDEX agentkit_graph_name_inbox;
    CREATE INDEX agentkit_name_inbox ON agentkit_requests (name, seq)
        WHERE status = 'open' AND awaits IS NULL;
    CREATE INDEX agentkit_graph_name_inbox ON agentkit_requests (graph, name, seq)
        WHERE status = 'open' AND awaits IS NULL;

    CREATE TABLE agentkit_signals (
        seq SERIAL_KEY,
        id TEXT NOT NULL UNIQUE,
        thread_id TEXT NOT NULL,
        graph TEXT NOT NULL,
        tenant TEXT,
        event TEXT NOT NULL,
        payload TEXT,
        idempotency_key TEXT,
        sent_by TEXT,
        taken_by TEXT,
        refused_by TEXT NOT NULL DEFAULT '',
        refusal TEXT,
        sent_at DOUBLE PRECISION NOT NULL,
        kept_until DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX agentkit_signals_by_thread ON agentkit_signals (thread_id);
    CREATE INDEX agentkit_signals_by_age ON agentkit_signals (kept_until);

    ALTER TABLE agentkit_effects ADD first_sent_at DOUBLE PRECISION;
    ALTER TABLE agentkit_effects ADD is_unclear INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE agentkit_effects ADD generation INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE agentkit_effects ADD undoes TEXT
    """,
    """
    ALTER TABLE agentkit_requests ADD is_about_failure INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE agentkit_requests ADD verdict TEXT;
    ALTER TABLE agentkit_requests ADD outcome TEXT;
    ALTER TABLE agentkit_requests ADD effect_id TEXT;
    ALTER TABLE agentkit_requests ADD ticket_id TEXT;
    ALTER TABLE agentkit_effects ADD is_given_up INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX agentkit_doubts ON agentkit_effects (thread_id)
        WHERE status IN ('started', 'failed') AND is_given_up = 0;
    CREATE TABLE agentkit_request_words (seq NUMBER_KEY, words TEXT NOT NULL);
    CREATE INDEX agentkit_waiting ON agentkit_requests
        (is_about_failure, created_at, id, seq, tenant, graph, name, expires_at, status, awaits)
        WHERE status = 'open' AND awaits IS NULL;
    CREATE INDEX agentkit_decided ON agentkit_requests (coalesce(closed_at, expires_at), id, seq,
        tenant, graph, name, verdict, closed_at, expires_at, status, awaits) WHERE awaits IS NULL;
    CREATE INDEX agentkit_owed ON agentkit_requests (closed_at) WHERE outcome = 'owed'
    """,
    """
    ALTER TABLE agentkit_threads ADD side_turn TEXT;
    CREATE TABLE agentkit_messages (
        seq SERIAL_KEY,
        thread_id TEXT NOT NULL,
        id TEXT NOT NULL,
        message TEXT NOT NULL,
        UNIQUE (thread_id, id)
    )
    """,
]


def migrate(database: Database, part: str = "ledger", scripts: Sequence[str] = _LEDGER) -> None:
    """Bring one part's tables to their current version, in one transaction."""

    def version(session: Session) -> int:
        if not session.has_table("agentkit_migrations"):
            return 0
        query = "SELECT version FROM agentkit_migrations WHERE part = :part"
        found = max((row["version"] for row in session.execute(query, part=part)), default=0)
        if found > len(scripts):
            raise StoreError(
                f"This database's {part} is version {found}, and this agentkit reads up to "
                f"version {len(scripts)}. Upgrade agentkit."
            )
        return int(found)

    def upgrade(session: Session) -> None:
        session.execute("LOCK_SCHEMA")
        applied = version(session)
        session.execute(
            "CREATE TABLE IF NOT EXISTS agentkit_migrations"
            " (part TEXT NOT NULL, version INTEGER NOT NULL, PRIMARY KEY (part, version))"
        )
        for number, script in enumerate(scripts[applied:], applied + 1):
            for statement in script.split(";"):
                session.execute(statement)
            session.insert("agentkit_migrations", part=part, version=number)
        # Last, since this code reads the tables as they are today.
        if scripts is _LEDGER and 0 < applied < 3:
            _upgrade_to_3.upgrade(session)
        if scripts is _LEDGER and 0 < applied < 7:
            _upgrade_to_7.upgrade(session)

    if database.read(version) < len(scripts):
        database.write(upgrade)
