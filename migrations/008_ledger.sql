-- +goose Up

CREATE SCHEMA ledger;

CREATE TABLE ledger.events (
    handled_at timestamptz NOT NULL DEFAULT now(),
    event_key  text COLLATE "C" PRIMARY KEY
);

-- A create and a cancel each fill columns of their own, so they may come in any order.
CREATE TABLE ledger.orders (
    created_at          timestamptz,
    canceled_at         timestamptz,
    order_id            text COLLATE "C" PRIMARY KEY,
    user_id             text,
    side                text,
    base_asset_code     text,
    quote_asset_code    text,
    reserved_asset_code text,
    -- Text, to read back exactly as it was sent.
    reserved_amount     text
);
