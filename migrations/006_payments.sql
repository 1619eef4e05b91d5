-- +goose Up

CREATE SCHEMA payments;

CREATE TABLE payments.wallets (
    created_at timestamptz NOT NULL DEFAULT now(),
    id         text COLLATE "C" PRIMARY KEY,
    currency   text NOT NULL,
    balance    numeric NOT NULL DEFAULT 0 CHECK (balance >= 0)
) WITH (fillfactor = 70);

-- The id follows from the idempotency key, and the row is the reply that a repeat gets.
CREATE TABLE payments.transfers (
    at          timestamptz NOT NULL,
    id          uuid PRIMARY KEY,
    -- It found too little money, and has no entries.
    refused     boolean NOT NULL,
    kind        text NOT NULL CHECK (kind IN ('deposit', 'transfer', 'payment')),
    from_wallet text COLLATE "C" NOT NULL,
    to_wallet   text COLLATE "C" NOT NULL,
    order_id    text COLLATE "C" NOT NULL,
    currency    text NOT NULL,
    amount      numeric NOT NULL CHECK (amount > 0),
    balance     numeric NOT NULL
);

-- A transfer has two, which add up to zero. The wallet '' is the world outside, which has no balance.
CREATE TABLE payments.entries (
    id          bigint GENERATED ALWAYS AS IDENTITY,
    transfer_id uuid NOT NULL,
    wallet      text COLLATE "C" NOT NULL,
    amount      numeric NOT NULL,
    balance     numeric,
    PRIMARY KEY (wallet, id)
);

-- A verdict is charged by the provider that was the choice when it was made.
CREATE TABLE payments.providers (
    id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    since timestamptz NOT NULL,
    name  text NOT NULL
);

CREATE TABLE payments.charges (
    at         timestamptz NOT NULL,
    -- While it is pending: when to ask next, and when the provider may forget its key.
    ask_at     timestamptz,
    ask_until  timestamptz,
    asks       integer NOT NULL,
    order_id   text COLLATE "C" PRIMARY KEY,
    customer   text NOT NULL,
    status     text NOT NULL CHECK (status IN ('pending', 'held', 'completed', 'refused')),
    provider   text NOT NULL,
    amount     numeric NOT NULL,
    currency   text NOT NULL,
    reference  text NOT NULL,
    code       text NOT NULL,
    -- Kept only until there is an outcome to announce.
    order_json bytea
);
CREATE INDEX ON payments.charges (ask_at) WHERE status = 'pending';
CREATE INDEX ON payments.charges (status, order_id) WHERE status <> 'completed';

-- The orders' side's own copy, made from the payments topic.
CREATE TABLE order_payments (
    order_id text COLLATE "C" PRIMARY KEY,
    payment  json NOT NULL
);
