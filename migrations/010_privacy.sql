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

CREATE INDEX dead_letters_by_state ON dead_letters (state, id);

-- The sum over all slots is the number of open letters.
CREATE TABLE open_letter_counts (
    slot    integer PRIMARY KEY,
    letters bigint NOT NULL
) WITH (fillfactor = 10);
INSERT INTO open_letter_counts SELECT 0, count(*) FROM dead_letters WHERE state = 'open';

-- +goose StatementBegin
CREATE FUNCTION count_open_letter() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    change integer := (NEW.state IS NOT DISTINCT FROM 'open')::int - (OLD.state IS NOT DISTINCT FROM 'open')::int;
BEGIN
    IF change <> 0 THEN
        INSERT INTO open_letter_counts AS c VALUES (pg_backend_pid() % 16, change)
        ON CONFLICT (slot) DO UPDATE SET letters = c.letters + change;
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

-- Deferred, so that a slot is the last lock that a transaction takes, and cannot be part of a deadlock.
CREATE CONSTRAINT TRIGGER count_open AFTER INSERT OR UPDATE OF state OR DELETE ON dead_letters
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_open_letter();
