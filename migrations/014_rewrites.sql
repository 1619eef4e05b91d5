-- +goose Up

-- How far handlers/upgrade has come with the part of this migration that needs Go and the card key.
CREATE TABLE data_rewrite (
    single        boolean PRIMARY KEY DEFAULT true CHECK (single),
    with_card_key boolean NOT NULL DEFAULT false,
    -- How many tables are finished, and the last row that was looked at in the next.
    tables_done   integer NOT NULL DEFAULT 0,
    last_row      text NOT NULL DEFAULT '',
    changed       bigint NOT NULL DEFAULT 0
);
INSERT INTO data_rewrite DEFAULT VALUES;

-- Blocking an address looks among these for its other spellings.
CREATE INDEX list_entries_allowed_addresses ON list_entries (field, value) WHERE list = 'allow' AND value LIKE '%@%';
