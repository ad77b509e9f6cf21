"""The log of statements that ran or failed, and what is read from it."""
