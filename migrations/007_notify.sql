-- +goose Up

CREATE SCHEMA notify;

CREATE TABLE notify.endpoints (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL,
    -- A removed endpoint keeps its row and its log, but not its secret.
    removed_at timestamptz,
    url        text NOT NULL,
    secret     text NOT NULL,
    -- Empty for all.
    types      jsonb NOT NULL
);

-- An event gets its deliveries when it is first stored, and never again.
CREATE TABLE notify.events (
    at   timestamptz NOT NULL,
    id   text COLLATE "C" PRIMARY KEY,
    -- Null if no endpoint wanted it.
    body bytea
);
CREATE INDEX ON notify.events (at);

CREATE TABLE notify.deliveries (
    id          bigint GENERATED ALWAYS AS IDENTITY,
    endpoint_id bigint,
    event_at    timestamptz NOT NULL,
    next_at     timestamptz,
    -- Since it was queued, or queued again.
    failures    integer NOT NULL DEFAULT 0,
    state       text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'delivered', 'failed')),
    event_id    text COLLATE "C" NOT NULL,
    type        text NOT NULL,
    order_id    text COLLATE "C" NOT NULL,
    attempts    jsonb NOT NULL DEFAULT '[]',
    PRIMARY KEY (endpoint_id, id)
);
CREATE INDEX ON notify.deliveries (endpoint_id, next_at) WHERE state = 'pending';
CREATE INDEX ON notify.deliveries (endpoint_id, id) WHERE state = 'failed';
CREATE INDEX ON notify.deliveries (order_id);
