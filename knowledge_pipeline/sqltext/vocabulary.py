"""The words that tell a read from anything else."""

import re

from knowledge_pipeline.sqltext.tokens import SQLPP


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


TESTED_DIALECTS = frozenset({"postgres", "sqlite", "duckdb", "trino", SQLPP})
QUERY_VERBS = _words("SELECT WITH VALUES TABLE FROM PIVOT UNPIVOT")
BATCH_VERBS = _words("""
    ALTER BACKUP CALL COMMIT CREATE DBCC DECLARE DELETE DENY DROP EXEC EXECUTE GRANT INSERT KILL MERGE RECONFIGURE
    RESTORE REVOKE ROLLBACK SHUTDOWN TRUNCATE UPDATE UPSERT USE WAITFOR
""")
WRITE_VERBS = BATCH_VERBS | _words("""
    ABORT ANALYZE ATTACH BEGIN CHECKPOINT CLUSTER COMMENT COMPACT CONNECT COPY DEALLOCATE DETACH DISCARD DISCONNECT DO
    END EXPORT FORCE IMPORT INSTALL LISTEN LOAD LOCK NOTIFY PRAGMA PREPARE REFRESH REINDEX RELEASE REPLACE RESET
    SAVEPOINT SET START STOP UNLOAD VACUUM WRITE
""")
# T-SQL needs no semicolon between statements, so each of these reserved words may start one.
_TSQL_VERBS = (BATCH_VERBS - {"CALL", "UPSERT"}) | _words("""
    ADD BEGIN BULK CHECKPOINT CLOSE DEALLOCATE GOTO IF OPEN PRINT RAISERROR READTEXT REVERT SAVE SET SETUSER TRIGGER
    UPDATETEXT WHILE WRITETEXT
""")
_BEFORE_OPERAND = _words(". AS SELECT DISTINCT , WHERE AND OR =") | {"GROUP BY", "ORDER BY", "PARTITION BY"}
_HINTS = ("USE INDEX", "USE KEY", "USE HINT", "MERGE JOIN", "MERGE UNION")
# One word or two, where ' stands for any string.
PHRASES_WITH_EFFECTS = {
    "tsql": {"VALUE FOR": "NEXT VALUE FOR moves a sequence on"}
    | {hint: f"{hint} locks rows" for hint in ("UPDLOCK", "XLOCK", "HOLDLOCK", "TABLOCK", "TABLOCKX")},
    "mysql": {"VALUE FOR": "NEXT VALUE FOR moves a sequence on", "LOCK IN": "LOCK IN SHARE MODE locks rows"}
    | {":=": ":= sets a variable"},
    "snowflake": {"NEXTVAL": "NEXTVAL moves a sequence on", "AS PROCEDURE": "A procedure may write"},
    **{dialect: {"USING '": "TRANSFORM runs a program"} for dialect in ("databricks", "spark", "hive")},
}
ROW_LOCK = re.compile(r"(NO KEY UPDATE|KEY SHARE|UPDATE|SHARE)(?! IN\b)( |$)")

_DESCRIBING_PRAGMAS = _words("""
    collation_list compile_options database_list database_size foreign_key_check foreign_key_list function_list
    index_info index_list index_xinfo integrity_check module_list pragma_list quick_check show show_tables
    show_tables_expanded storage_info table_info table_list table_xinfo version
""")
_REPORTING_PRAGMAS = _words("""
    application_id data_version encoding foreign_keys freelist_count journal_mode page_count page_size schema_version
    user_version
""")

_UNSAFE_FUNCTIONS = {
    "postgres": _any_of(r"""
        nextval setval set_config txid_current pg_current_xact_id pg_notify pg_export_snapshot pg_nextoid
        pg_(try_)?advisory_\w+ pg_(cancel|terminate)_backend pg_reload_conf pg_rotate_logfile\w* pg_promote
        pg_log_(backend_memory_contexts|standby_snapshot) pg_read_(binary_)?file\w* pg_stat_file pg_ls_\w+
        pg_logdir_ls pg_current_logfile pg_file_(write|rename|unlink|sync|read|length|settings)
        pg_show_all_file_settings pg_hba_file_rules pg_ident_file_mappings
        pg_switch_wal pg_wal_replay_\w+ pg_backup_(start|stop) pg_(start|stop)_backup pg_create_restore_point
        pg_(create|copy|drop|sync)_\w*replication_slots? pg_replication_slot_advance pg_replication_origin_\w+
        pg_logical_(emit_message|slot_get_\w+) pg_stat_\w*reset\w* pg_(restore|clear)_\w+_stats
        pg_import_system_collations pg_truncate_visibility_map pg_prewarm autoprewarm_\w+ pg_background_\w+
        heap_force_(kill|freeze) brin_(de)?summarize_(range|new_values) gin_clean_pending_list
        lo_(import|export|creat|create|unlink|put|from_bytea|truncate|truncate64) lowrite dblink(_\w+)?
        query_to_xml\w* ts_stat ts_rewrite connectby xpath_table
    """),
    "sqlite": _any_of("load_extension readfile writefile edit fsdir zipfile fts3_tokenizer pragma_optimize"),
    "duckdb": _any_of(r"""
        nextval setval (force_)?checkpoint glob getenv sniff_csv query json_execute_serialized_sql
        read_(csv|json|ndjson|parquet|text|blob|xlsx|avro|duckdb)\w* st_read\w*
        parquet_(scan|schema|bloom_probe|\w*metadata) (sqlite|postgres|mysql|iceberg|delta)_(scan|query|execute|attach)
        (en|dis)able_(logging|profiling) truncate_duckdb_logs write_log (start|stop)_ui(_server)? dbgen dsdgen
    """),
    # A connector's `query` and `raw_query` hand their text to the remote database unchecked.
    "trino": _any_of("query raw_query native_query procedure"),
    SQLPP: _any_of("(?!)"),
    "mysql": _any_of(r"""
        load_file get_lock release_lock release_all_locks sys_exec sys_eval nextval setval service_\w+_locks
        (group_replication|asynchronous_connection_failover|audit_log|keyring_key|version_tokens|spider)_\w+
    """),
    "snowflake": _any_of(r"system\$(?!typeof|clustering_)\w+ getnextval get_presigned_url build_scoped_file_url"),
    "bigquery": _any_of("external_query"),
    "databricks": _any_of(r"(try_)?(reflect|secret) java_method http_request remote_query read_\w+ cloud_files_state"),
    # Its table functions reach files, other servers and programs.
    "clickhouse": _any_of(r"""
        (file|url|s3|gcs|oss|cosn|hdfs|azureblobstorage|(iceberg|deltalake|hudi|paimon)\w*)(cluster)? remote(secure)?
        executable mysql postgresql sqlite mongodb redis odbc jdbc hive arrowflight ytsaurus filesystem
        catboostevaluate generateserialid
    """),
    "tsql": _any_of(r"openrowset opendatasource openquery xp_\w+ fn_(xe_file|get_audit_file|trace_gett|dump_db)\w*"),
}
_UNSAFE_ELSEWHERE = _any_of(
    r"""
    load_file get_lock release_lock release_all_locks sys_exec sys_eval openrowset opendatasource openquery xp_\w+
    system\$\w+ reflect java_method change_query_priority change_session_priority change_user_priority
    reboot_cluster file url s3 remote executable external_query
    """
    + _UNSAFE_FUNCTIONS["postgres"].pattern
)


def unsafe_functions(dialect: str) -> re.Pattern[str]:
    """Matches the lower-case names of functions that write, signal, run SQL text or read the server's files."""
    return _UNSAFE_FUNCTIONS.get(dialect, _UNSAFE_ELSEWHERE)


def starts_write(before: str, word: str, after: str, dialect: str) -> bool:
    """Whether a verb starts a write in the midst of a statement, and is no column, function or hint."""
    if dialect in TESTED_DIALECTS or f"{word} {after}" in _HINTS:
        return False
    if dialect == "tsql":
        return word in _TSQL_VERBS
    is_function = after == "(" and not word.startswith("EXEC")
    return word in BATCH_VERBS and not (is_function or before in _BEFORE_OPERAND or before + after == "()")


def is_reading_pragma(name: str, has_argument: bool) -> bool:
    return name.lower() in _DESCRIBING_PRAGMAS or (name.lower() in _REPORTING_PRAGMAS and not has_argument)
