ALTER TABLE page_sessions
    ADD id bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    ADD method text,
    ADD opened_at timestamptz;
UPDATE page_sessions
SET method = CASE WHEN sealed_credential IS NULL THEN 'link' ELSE 'credential' END, opened_at = expires_at - interval '12 hours';
ALTER TABLE page_sessions ALTER method SET NOT NULL, ALTER opened_at SET NOT NULL;

-- It runs as the store's owner, so that the server's role needs no right to delete.
CREATE FUNCTION delete_expired_sign_ins(moment timestamptz) RETURNS void LANGUAGE sql SECURITY DEFINER
BEGIN ATOMIC
    DELETE FROM page_sessions WHERE expires_at <= moment;
    DELETE FROM sign_in_links WHERE expires_at <= moment;
END;
