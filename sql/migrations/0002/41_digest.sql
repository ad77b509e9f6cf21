-- The notes that a digest has told reviewers of, while they still need one.
CREATE TABLE review_digest (
    note_id bigint NOT NULL REFERENCES memory_records,
    cause text NOT NULL CHECK (cause IN ('waiting', 'disputed', 'stale')),
    PRIMARY KEY (note_id, cause)
);

-- A stale note that was mined or read from the catalog needs no one: its asset sees to it.
CREATE VIEW notes_for_reviewers (note_id, cause) AS
SELECT id, text 'waiting' FROM memory_records WHERE awaits_review(kind, status, reviewed)
UNION ALL
SELECT id, 'disputed' FROM memory_records WHERE disputed IS NOT NULL AND is_live(status)
UNION ALL
SELECT id, 'stale' FROM memory_records WHERE stale_reason IS NOT NULL AND is_live(status) AND (source IS NULL OR reviewed);
