CREATE TABLE api_keys (
    id text PRIMARY KEY,  -- the key's public start
    secret_hash text NOT NULL UNIQUE,
    owner text NOT NULL,
    persona text NOT NULL,
    label text NOT NULL,
    created_at timestamptz NOT NULL,
    revoked_at timestamptz
);
