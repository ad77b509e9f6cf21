-- A long chat forgets, so a note may be pushed to it again after half an hour, but not by two servers at once.
DROP INDEX note_deliveries_pushed;
CREATE UNIQUE INDEX note_deliveries_session ON note_deliveries (
    session, note_id, (CASE WHEN via IN ('ambient', 'error') THEN date_bin('30 minutes', at, TIMESTAMPTZ 'epoch') END)
);
