"""What a team has already written: wikis, data dictionaries and trusted queries."""
