-- +goose Up

CREATE TABLE dead_letters (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    handler        text NOT NULL,
    topic          text NOT NULL,
    partition      integer NOT NULL,
    "offset"       bigint NOT NULL,
    written_at     timestamptz NOT NULL,
    key            bytea NOT NULL,
    headers        json NOT NULL,
    payload        bytea NOT NULL,
    edited_payload bytea,
    order_id       text COLLATE "C",
    state          text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'replayed', 'discarded')),
    replays        integer NOT NULL DEFAULT 0,
    -- The latest failure. The cause is its text without the parts that vary.
    error          text NOT NULL,
    cause          text NOT NULL,
    attempts       integer NOT NULL,
    failed_at      timestamptz NOT NULL,
    -- The time tells apart the offsets of a topic that was deleted and made again.
    UNIQUE (handler, topic, partition, "offset", written_at)
);
CREATE INDEX dead_letters_open ON dead_letters (id) WHERE state = 'open';
CREATE INDEX dead_letters_by_order ON dead_letters (order_id) WHERE order_id IS NOT NULL;

CREATE TABLE dead_letter_events (
    id        bigint GENERATED ALWAYS AS IDENTITY,
    letter_id bigint NOT NULL REFERENCES dead_letters ON DELETE CASCADE,
    replay    integer NOT NULL,
    kind      text NOT NULL CHECK (kind IN ('failed', 'replayed', 'discarded')),
    at        timestamptz NOT NULL DEFAULT now(),
    error     text NOT NULL DEFAULT '',
    edited    boolean NOT NULL DEFAULT false,
    -- A failure that is delivered twice is recorded once.
    PRIMARY KEY (letter_id, replay, kind)
);

-- watermill-sql's table, made here because its own set-up races between processes.
CREATE TABLE outbox (
    "offset"       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uuid           text NOT NULL,
    payload        json NOT NULL,
    metadata       json,
    transaction_id xid8 NOT NULL
);
