-- +goose Up

-- Each running process rewrites its row every second. The table is unlogged, so
-- that this costs no WAL and the errors' texts reach no replica or archive.
CREATE UNLOGGED TABLE process_health (
    id         uuid PRIMARY KEY,
    stuck      jsonb NOT NULL,
    expires_at timestamptz NOT NULL
);
