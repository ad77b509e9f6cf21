-- name: count
-- How many of the caller's own notes they may see.
SELECT count(*) FROM memory_records r
WHERE owner = :caller AND status = ANY (:statuses) AND kind = ANY (:kinds) AND note_visible(r, :caller, :persona, :usable)

-- name: authors
-- The other people who have notes in use, the latest to write first.
SELECT owner FROM memory_records WHERE source IS NULL AND owner <> :caller AND strpos(owner, '@') > 0 AND is_live(status)
GROUP BY owner ORDER BY max(id) DESC LIMIT :limit
