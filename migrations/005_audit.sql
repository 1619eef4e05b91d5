-- +goose Up

CREATE SCHEMA audit;

CREATE TABLE audit.events (
    at            timestamptz NOT NULL,
    more_subjects integer NOT NULL,
    id            text COLLATE "C" PRIMARY KEY,
    actor         text COLLATE "C" NOT NULL,
    action        text COLLATE "C" NOT NULL,
    subjects      text[] NOT NULL,
    detail        json
);
CREATE INDEX ON audit.events (at, id);
CREATE INDEX ON audit.events (actor, at, id);
CREATE INDEX ON audit.events (action, at, id);

-- A table rather than a GIN index, which could not give a busy subject's events in order.
CREATE TABLE audit.subjects (
    at      timestamptz,
    subject text COLLATE "C",
    id      text COLLATE "C",
    PRIMARY KEY (subject, at, id)
);

-- +goose StatementBegin
CREATE FUNCTION audit.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the audit trail is append-only';
END $$;
-- +goose StatementEnd
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit.events EXECUTE FUNCTION audit.refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit.subjects EXECUTE FUNCTION audit.refuse();
