"""Where the columns and rows of views and dbt models come from."""
