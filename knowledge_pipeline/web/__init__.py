"""The review pages, rendered on the server."""
