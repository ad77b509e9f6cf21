"""The processes that serve a home in the background."""
