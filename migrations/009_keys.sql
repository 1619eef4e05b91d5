-- +goose Up

-- Keys are never deleted, so a name in the audit trail means one key for good.
CREATE TABLE api_keys (
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz,
    id         text COLLATE "C" PRIMARY KEY,
    name       text COLLATE "C" NOT NULL UNIQUE,
    role       text NOT NULL CHECK (role IN ('ingest', 'analyst', 'admin')),
    hash       bytea NOT NULL CHECK (length(hash) = 32)
);

CREATE TABLE sessions (
    expires_at timestamptz NOT NULL,
    hash       bytea PRIMARY KEY CHECK (length(hash) = 32),
    key_id     text COLLATE "C" NOT NULL REFERENCES api_keys
);
