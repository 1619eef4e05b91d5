-- +goose Up

-- Neither table refers to orders: a label or an outcome may arrive first.
CREATE TABLE outcomes (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id  text COLLATE "C" NOT NULL,
    result    text NOT NULL CHECK (result IN ('authorized', 'refused', 'refunded')),
    reference text COLLATE "C",
    code      text,
    at        timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX outcomes_by_order ON outcomes (order_id, id);
CREATE INDEX outcomes_by_reference ON outcomes (reference) WHERE reference IS NOT NULL;

-- A correction is another row, so a backtest can tell what was known when.
CREATE TABLE labels (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    known_at  timestamptz NOT NULL,
    given_at  timestamptz NOT NULL DEFAULT now(),
    fraud     boolean NOT NULL,
    order_id  text COLLATE "C",
    reference text COLLATE "C",
    CHECK ((order_id IS NULL) <> (reference IS NULL))
);
CREATE INDEX labels_by_order ON labels (order_id, id) WHERE order_id IS NOT NULL;
CREATE INDEX labels_by_reference ON labels (reference, id) WHERE reference IS NOT NULL;

-- Orders whose label, outcome or review the windows have yet to hear of.
CREATE TABLE window_updates (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id  text COLLATE "C",
    reference text COLLATE "C"
);

CREATE TABLE list_entries (
    added_at   timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    -- Workers read what has changed since the version that they hold. So a
    -- removed entry keeps its row, with no list.
    version    bigint NOT NULL,
    list       text CHECK (list IN ('allow', 'block')),
    field      text COLLATE "C" NOT NULL,
    value      text COLLATE "C" NOT NULL,
    note       text NOT NULL,
    PRIMARY KEY (field, value)
);
CREATE INDEX list_entries_by_version ON list_entries (version);

CREATE TABLE list_state (
    single  boolean PRIMARY KEY DEFAULT true CHECK (single),
    version bigint NOT NULL DEFAULT 0
);
INSERT INTO list_state DEFAULT VALUES;
