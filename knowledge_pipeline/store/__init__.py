"""The Postgres that holds memory: connections, migrations and the embedded server."""
