-- +goose Up

CREATE TABLE installation (
    single         boolean PRIMARY KEY DEFAULT true CHECK (single),
    -- Prefixes this database's keys in Redis.
    id             text NOT NULL DEFAULT substr(md5(random()::text), 1, 6),
    -- Recognises the first SLUICE_CARD_KEY, without holding it.
    card_key_check text
);
INSERT INTO installation DEFAULT VALUES;

CREATE TABLE rule_versions (
    version    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source     text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE scoring_state (
    single        boolean PRIMARY KEY DEFAULT true CHECK (single),
    -- Rises with each change to this row. An order scored under an older one is not stored.
    epoch         bigint NOT NULL DEFAULT 1,
    -- Names the windows in Redis. Each rebuild makes a new one.
    keyspace      text NOT NULL DEFAULT 'none',
    rules_version bigint REFERENCES rule_versions,
    -- The file last given with --rules.
    start_source  text
);
INSERT INTO scoring_state DEFAULT VALUES;

CREATE TABLE orders (
    created_at    timestamptz NOT NULL,
    scored_at     timestamptz NOT NULL,
    quantity      bigint NOT NULL,
    score         bigint NOT NULL,
    rules_version bigint NOT NULL,
    epoch         bigint NOT NULL,
    -- Hashes of the order's entities, each under its period of time.
    entities      bigint[] NOT NULL,
    history       boolean NOT NULL,
    id            text COLLATE "C" PRIMARY KEY,
    status        text NOT NULL,
    verdict       text NOT NULL,
    customer      text NOT NULL,
    product       text,
    price         numeric NOT NULL,
    currency      text NOT NULL,
    -- The amount as the rules saw it. Null when the currency had no rate.
    base_amount   numeric,
    base_currency text NOT NULL,
    merchant      text,
    card          text,
    email         text,
    ip            text,
    device        text,
    country       text,
    content_hash  bytea NOT NULL,
    -- json rather than jsonb: it is cheaper to write, and keeps the order of members.
    attributes    json,
    features      json NOT NULL,
    reasons       json NOT NULL,
    shadow        json,
    review        json
);
CREATE INDEX orders_by_time ON orders (created_at);
-- Finds the orders that were stored while new windows were being filled.
CREATE INDEX orders_by_epoch ON orders USING brin (epoch) WITH (autosummarize = on);
CREATE INDEX orders_to_review ON orders (created_at) WHERE status = 'review' AND NOT history;
CREATE INDEX orders_stopped ON orders (status, created_at) WHERE status <> 'confirmed';
-- Workers merge the pending list long before this limit, beside their inserts.
CREATE INDEX orders_by_entity ON orders USING gin (entities) WITH (gin_pending_list_limit = 32768);

-- The sum over all slots is exact. Slots keep workers from queuing on one row.
CREATE TABLE order_counts (
    slot      integer PRIMARY KEY,
    confirmed bigint NOT NULL,
    review    bigint NOT NULL,
    declined  bigint NOT NULL
) WITH (fillfactor = 10);

-- +goose StatementBegin
CREATE FUNCTION count_orders(bigint, bigint, bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO order_counts AS c VALUES (pg_backend_pid() % 16, $1, $2, $3)
    ON CONFLICT (slot) DO UPDATE SET confirmed = c.confirmed + $1, review = c.review + $2, declined = c.declined + $3;
END $$;
-- +goose StatementEnd

-- What each batch of orders adds to the three tables below. One insert costs far
-- less than updating them, so they are brought up to date in the background.
CREATE TABLE batch_sums (
    scored_at timestamptz NOT NULL DEFAULT now(),
    sums      json NOT NULL
);

-- How often each rule has fired. The rule '' counts all of a version's orders.
CREATE TABLE rule_hits (
    version bigint,
    rule    text,
    hits    bigint NOT NULL,
    PRIMARY KEY (version, rule)
) WITH (fillfactor = 30);

-- What was scored from start for so many seconds, history aside.
CREATE TABLE activity (
    seconds         integer,
    start           timestamptz,
    confirmed       bigint NOT NULL,
    review          bigint NOT NULL,
    declined        bigint NOT NULL,
    declined_amount numeric NOT NULL,
    total_delay_ms  numeric NOT NULL,
    max_delay_ms    bigint NOT NULL,
    PRIMARY KEY (seconds, start)
);

CREATE TABLE rule_activity (
    seconds integer,
    start   timestamptz,
    rule    text,
    hits    bigint NOT NULL,
    PRIMARY KEY (seconds, start, rule)
);

-- It ends the transaction of each COPY into orders. The share lock holds a
-- change of epoch back until the orders have committed.
-- +goose StatementBegin
CREATE FUNCTION admit_orders(scored_under bigint, confirmed bigint, review bigint, declined bigint, sums_hex text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM scoring_state WHERE epoch = scored_under FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'epoch % is over', scored_under USING ERRCODE = 'SL001';
    END IF;
    INSERT INTO batch_sums (sums) VALUES (convert_from(decode(sums_hex, 'hex'), 'UTF8')::json);
    PERFORM count_orders(confirmed, review, declined);
    NOTIFY sluice_orders;
END $$;
-- +goose StatementEnd

-- Ids and idempotency keys of orders that are accepted but may not be stored yet.
CREATE TABLE order_claims (
    created_at   timestamptz NOT NULL,
    claimed_at   timestamptz NOT NULL DEFAULT now(),
    id           text COLLATE "C" PRIMARY KEY,
    content_hash bytea NOT NULL
);
