-- +goose Up

-- The audit events whose changes this database holds. One on the audit topic that is not here was lost in a restore.
CREATE TABLE audit.applied (
    id   uuid PRIMARY KEY,
    -- What a repair could not bring back, until it has been reported.
    note text
);
CREATE INDEX ON audit.applied (id) WHERE note IS NOT NULL;

-- The oldest key that still decrypts the personal data on the audit topic. Each day's key is the hash of the day before's.
CREATE TABLE audit.cipher (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    day    integer NOT NULL,
    key    bytea NOT NULL CHECK (length(key) = 32)
);
INSERT INTO audit.cipher (day, key)
VALUES (floor(extract(epoch FROM now()) / 86400), sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

-- True from when a restore is noticed until its repair has ended.
CREATE FUNCTION awaiting_repair() RETURNS boolean LANGUAGE sql STABLE AS $$ SELECT keyspace = 'held' FROM scoring_state $$;

-- A repair stores lost changes after newer ones, so their order is told by time and not by id.
ALTER TABLE list_entries ADD changed_at timestamptz;
DROP INDEX labels_by_order, labels_by_reference;
CREATE INDEX labels_by_order ON labels (order_id, given_at, id) WHERE order_id IS NOT NULL;
CREATE INDEX labels_by_reference ON labels (reference, given_at, id) WHERE reference IS NOT NULL;

-- Erasure reads the letters themselves: a hash of one customer missed e-mail addresses and broken payloads.
ALTER TABLE dead_letters DROP customer_hash, DROP edited_customer_hash;
