-- +goose Up

-- Each running process rewrites its row every second. The table is unlogged, so
-- that this costs no WAL and the errors' texts reach no replica or archive.
CREATE UNLOGGED TABLE process_health (
    id         uuid PRIMARY KEY,
    stuck      jsonb NOT NULL,
    expires_at timestamptz NOT NULL
);

-- Under a role named like a service's schema, the first release made these in that schema.
-- +goose StatementBegin
DO $$
DECLARE
    stray regclass;
BEGIN
    FOREACH stray IN ARRAY '{order_payments, api_keys, sessions, open_letter_counts}'::regclass[] LOOP
        EXECUTE format('ALTER TABLE %s SET SCHEMA %I', stray, current_schema());
    END LOOP;
    EXECUTE format('ALTER FUNCTION count_open_letter SET SCHEMA %I', current_schema());
END $$;
-- +goose StatementEnd
