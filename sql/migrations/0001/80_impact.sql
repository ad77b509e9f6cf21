-- The logs grow in time order, so these cost a write almost nothing and spare a report all but its period.
CREATE INDEX query_events_at ON query_events USING brin (at) WITH (autosummarize = on);
CREATE INDEX note_deliveries_at ON note_deliveries USING brin (at) WITH (autosummarize = on);
CREATE INDEX query_events_failures ON query_events (at) WHERE error_class IS NOT NULL;
