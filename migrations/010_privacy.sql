-- +goose Up

-- An erased order keeps its row, with the customer ''. An erased letter keeps its row too.
ALTER TABLE dead_letters
    ADD erased               boolean NOT NULL DEFAULT false,
    -- Of the customer whom the payload names, and whom its edit does.
    ADD customer_hash        bigint,
    ADD edited_customer_hash bigint;
CREATE INDEX dead_letters_by_customer ON dead_letters (customer_hash, id) WHERE customer_hash IS NOT NULL;
CREATE INDEX dead_letters_by_edited_customer ON dead_letters (edited_customer_hash) WHERE edited_customer_hash IS NOT NULL;
CREATE INDEX dead_letters_to_expire ON dead_letters (id) INCLUDE (failed_at) WHERE state <> 'open' AND NOT erased;

-- Every order that was created before resume_at, and stored before the epoch, is erased.
CREATE TABLE expiry_progress (
    single    boolean PRIMARY KEY DEFAULT true CHECK (single),
    resume_at timestamptz NOT NULL,
    epoch     bigint NOT NULL
);
