"""Running a home: its services, its passes, its backups and its health."""
