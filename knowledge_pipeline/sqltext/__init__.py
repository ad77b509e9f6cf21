"""SQL as text: tokens, parsing, masking and the read-only guard."""
