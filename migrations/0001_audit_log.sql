-- One schema for SQLite and Postgres. Times are microseconds since 1970, UTC.

CREATE TABLE models (
    digest      TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    archived_at BIGINT NOT NULL,
    file        BYTEA NOT NULL
);

CREATE TABLE predictions (
    -- A version 7 UUID, so that the order of ids is the order of time.
    id           TEXT PRIMARY KEY,
    recorded_at  BIGINT NOT NULL,
    kind         TEXT NOT NULL,
    route        TEXT NOT NULL,
    client       TEXT,
    subject      TEXT,
    request_id   TEXT NOT NULL,
    model_name   TEXT NOT NULL,
    model_digest TEXT NOT NULL,
    exploratory  BIGINT NOT NULL,
    -- JSON: the values used, and the answer as it was sent.
    patient      TEXT NOT NULL,
    result       TEXT NOT NULL
);

CREATE INDEX predictions_by_subject ON predictions (subject, id) WHERE subject IS NOT NULL;

-- Written to on connecting, to learn whether the log can be written at all.
CREATE TABLE heartbeat (
    id      BIGINT PRIMARY KEY,
    beat_at BIGINT NOT NULL
);
