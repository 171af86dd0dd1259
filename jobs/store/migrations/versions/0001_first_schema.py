"""The first schema."""

from alembic import op

revision = "0001"
down_revision = None

_SCHEMA = """
CREATE TABLE sayso_calls (
    id text COLLATE "C" NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    thread text COLLATE "C" NOT NULL,
    requester text COLLATE "C" NOT NULL,
    turn integer NOT NULL,
    position integer NOT NULL,
    provider_id text COLLATE "C" NOT NULL,
    tool text COLLATE "C" NOT NULL,
    likeness text COLLATE "C" NOT NULL,
    edited_likeness text COLLATE "C",
    kind text COLLATE "C" NOT NULL,
    token_id text COLLATE "C",
    declaration text COLLATE "C",
    read_only boolean NOT NULL,
    status text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    explanation text COLLATE "C" NOT NULL,
    output text COLLATE "C",
    note text COLLATE "C",
    preparing boolean NOT NULL,
    card_channel text COLLATE "C",
    audience text COLLATE "C",
    cards json NOT NULL,
    parked_at timestamptz,
    deadline timestamptz,
    event text COLLATE "C",
    payload text COLLATE "C",
    event_at timestamptz,
    follow_up text COLLATE "C",
    reminders integer NOT NULL,
    escalated boolean NOT NULL,
    attempts integer NOT NULL,
    bounces integer NOT NULL,
    retry_at timestamptz,
    created_at timestamptz NOT NULL,
    started_at timestamptz,
    ended_at timestamptz,
    PRIMARY KEY (id)
);
CREATE INDEX sayso_calls_by_event ON sayso_calls (event) WHERE status = 'waiting' AND event IS NOT NULL;
CREATE INDEX sayso_calls_by_requester ON sayso_calls (requester, id);
CREATE INDEX sayso_calls_by_token ON sayso_calls (token_id, id) WHERE token_id IS NOT NULL;
CREATE INDEX sayso_calls_by_token_and_status ON sayso_calls (token_id, status, id) WHERE token_id IS NOT NULL;
CREATE INDEX sayso_calls_of_run ON sayso_calls (run_id);
CREATE INDEX sayso_client_calls ON sayso_calls (tool, status, id) WHERE kind = 'client';
CREATE INDEX sayso_decided_calls ON sayso_calls (audience, id) WHERE audience IS NOT NULL AND status <> 'waiting';
CREATE INDEX sayso_like_calls ON sayso_calls (thread, likeness);
CREATE INDEX sayso_like_edited_calls ON sayso_calls (thread, edited_likeness) WHERE edited_likeness IS NOT NULL;
CREATE INDEX sayso_open_calls ON sayso_calls (status, id) WHERE status IN ('waiting', 'approved', 'running', 'unknown');
CREATE INDEX sayso_waiting_calls ON sayso_calls (audience, id) WHERE status = 'waiting';
CREATE INDEX sayso_waiting_calls_by_requester ON sayso_calls (requester, id) WHERE status = 'waiting';

CREATE TABLE sayso_decisions (
    id text COLLATE "C" NOT NULL,
    call_id text COLLATE "C" NOT NULL,
    digest text COLLATE "C" NOT NULL,
    verdict text COLLATE "C" NOT NULL,
    person text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    via json NOT NULL,
    requester text COLLATE "C" NOT NULL,
    text text COLLATE "C" NOT NULL,
    carries boolean NOT NULL,
    created_at timestamptz NOT NULL,
    seal text COLLATE "C" NOT NULL,
    PRIMARY KEY (call_id, id)
);

CREATE TABLE sayso_events (
    run_id text COLLATE "C" NOT NULL,
    number integer NOT NULL,
    kind text COLLATE "C" NOT NULL,
    call_id text COLLATE "C",
    tool text COLLATE "C",
    actor text COLLATE "C",
    data text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL,
    seal text COLLATE "C" NOT NULL,
    PRIMARY KEY (run_id, number)
);
CREATE INDEX sayso_events_by_time ON sayso_events USING brin (created_at);

CREATE TABLE sayso_freezes (
    id text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    tools text COLLATE "C" NOT NULL,
    person text COLLATE "C" NOT NULL,
    reason text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE sayso_grants (
    id text COLLATE "C" NOT NULL,
    call_id text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    tool text COLLATE "C" NOT NULL,
    fingerprint text COLLATE "C" NOT NULL,
    rule_id text COLLATE "C" NOT NULL,
    requester text COLLATE "C" NOT NULL,
    granter text COLLATE "C" NOT NULL,
    via json NOT NULL,
    args text COLLATE "C" NOT NULL,
    free json NOT NULL,
    channel text COLLATE "C" NOT NULL,
    only_run text COLLATE "C",
    max_uses integer NOT NULL,
    uses integer NOT NULL,
    expires_at timestamptz NOT NULL,
    revoked_at timestamptz,
    seal text COLLATE "C" NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX sayso_grants_by_holder ON sayso_grants (requester, tool, expires_at);

CREATE TABLE sayso_outbox (
    id text COLLATE "C" NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    position integer NOT NULL,
    kind text COLLATE "C" NOT NULL,
    call_id text COLLATE "C",
    channel text COLLATE "C",
    thread_ts text COLLATE "C",
    text text COLLATE "C" NOT NULL,
    mentions json NOT NULL,
    edition integer NOT NULL,
    parts_sent integer NOT NULL,
    uncertain boolean NOT NULL,
    attempts integer NOT NULL,
    created_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL,
    PRIMARY KEY (run_id, id)
);

CREATE TABLE sayso_runs (
    id text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    thread text COLLATE "C" NOT NULL,
    origin text COLLATE "C" NOT NULL,
    memory text COLLATE "C",
    token_id text COLLATE "C",
    client_tools text COLLATE "C",
    root text COLLATE "C",
    parent_call text COLLATE "C",
    via json NOT NULL,
    reported boolean NOT NULL,
    channel text COLLATE "C",
    thread_ts text COLLATE "C",
    requester text COLLATE "C" NOT NULL,
    input text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL,
    output text COLLATE "C",
    model text COLLATE "C",
    api text COLLATE "C",
    instructions text COLLATE "C",
    denial text COLLATE "C",
    turn integer NOT NULL,
    turn_open boolean NOT NULL,
    repeats integer NOT NULL,
    attempts integer NOT NULL,
    bounces integer NOT NULL,
    retry_at timestamptz,
    revision integer NOT NULL,
    event_count integer NOT NULL,
    last_seal text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL,
    ended_at timestamptz,
    PRIMARY KEY (id)
);
CREATE UNIQUE INDEX sayso_one_active_run_per_thread ON sayso_runs (thread) WHERE status IN ('running', 'waiting');
CREATE UNIQUE INDEX sayso_one_run_per_request ON sayso_runs (key);
CREATE INDEX sayso_queued_runs ON sayso_runs (thread, id) WHERE status = 'queued';
CREATE INDEX sayso_runs_by_token ON sayso_runs (token_id, id) WHERE token_id IS NOT NULL;
CREATE INDEX sayso_runs_under_root ON sayso_runs (root) WHERE root IS NOT NULL;
CREATE INDEX sayso_unfinished_runs ON sayso_runs (requester) WHERE ended_at IS NULL;

CREATE TABLE sayso_signals (
    id text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    payload text COLLATE "C" NOT NULL,
    token_id text COLLATE "C" NOT NULL,
    any_run boolean NOT NULL,
    only_run text COLLATE "C",
    taken boolean NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX sayso_signals_by_name ON sayso_signals (name, created_at);

CREATE TABLE sayso_tasks (
    id text COLLATE "C" NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    job text COLLATE "C" NOT NULL,
    due_at timestamptz NOT NULL,
    lease text COLLATE "C",
    PRIMARY KEY (run_id, id)
);
CREATE INDEX sayso_due_tasks ON sayso_tasks (job, due_at);

CREATE TABLE sayso_tokens (
    id text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    hash text COLLATE "C" NOT NULL,
    owner text COLLATE "C",
    slack_user text COLLATE "C",
    channels json NOT NULL,
    tools json NOT NULL,
    events json NOT NULL,
    member_name text COLLATE "C",
    groups json NOT NULL,
    confirmed_at timestamptz,
    created_at timestamptz NOT NULL,
    seal text COLLATE "C" NOT NULL,
    PRIMARY KEY (id)
);
CREATE UNIQUE INDEX sayso_tokens_by_hash ON sayso_tokens (hash);

CREATE TABLE sayso_transcript (
    thread text COLLATE "C" NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    skip_to bigint,
    api text COLLATE "C",
    items text COLLATE "C" NOT NULL,
    number bigint GENERATED BY DEFAULT AS IDENTITY,
    PRIMARY KEY (thread, number)
);
CREATE INDEX sayso_trims ON sayso_transcript (thread, skip_to) WHERE skip_to IS NOT NULL;

CREATE TABLE sayso_versions (
    call_id text COLLATE "C" NOT NULL,
    number integer NOT NULL,
    body text COLLATE "C" NOT NULL,
    digest text COLLATE "C" NOT NULL,
    terms_text text COLLATE "C",
    rule text COLLATE "C" NOT NULL,
    grant_id text COLLATE "C",
    state text COLLATE "C",
    preview text COLLATE "C",
    author text COLLATE "C",
    why text COLLATE "C",
    created_at timestamptz NOT NULL,
    seal text COLLATE "C" NOT NULL,
    PRIMARY KEY (call_id, number)
);

CREATE TABLE sayso_webhooks (
    run_id text COLLATE "C" NOT NULL,
    number integer NOT NULL,
    endpoint text COLLATE "C" NOT NULL,
    due_at timestamptz,
    attempts json NOT NULL,
    PRIMARY KEY (run_id, number, endpoint)
);
CREATE INDEX sayso_due_webhooks ON sayso_webhooks (endpoint, due_at) WHERE due_at IS NOT NULL;
"""


def upgrade() -> None:
    op.execute(_SCHEMA)
