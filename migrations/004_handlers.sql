-- +goose Up

-- What each handler with a transaction has handled. It is never pruned: a rewind or a replay may come at any time.
CREATE TABLE handled (
    at      timestamptz NOT NULL DEFAULT now(),
    handler text COLLATE "C",
    key     bytea,
    PRIMARY KEY (handler, key)
);
