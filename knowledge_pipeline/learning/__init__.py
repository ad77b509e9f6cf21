"""What the pipeline derives from queries and the catalog, and what keeps notes true."""
