"""What keeps notes true: staleness, checks, usage and decay."""
