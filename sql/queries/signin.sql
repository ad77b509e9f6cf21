-- name: add_link
-- Remember a one-time link.
INSERT INTO sign_in_links (token_hash, email, persona, expires_at) VALUES (:token_hash, :email, :persona, :expires_at)

-- name: use_link
-- Spend a link. Of two requests at once, one gets the row.
UPDATE sign_in_links SET expires_at = 'epoch' WHERE token_hash = :token_hash AND expires_at > :now
RETURNING email, persona

-- name: open
-- Start a session.
INSERT INTO page_sessions (token_hash, email, persona, sealed_credential, expires_at)
VALUES (:token_hash, :email, :persona, :sealed, :expires_at)

-- name: session
-- The session of a cookie, while it lasts.
SELECT email, persona, sealed_credential FROM page_sessions WHERE token_hash = :token_hash AND expires_at > :now

-- name: close
-- End a session.
UPDATE page_sessions SET expires_at = 'epoch', sealed_credential = NULL WHERE token_hash = :token_hash
