"""A call: its arguments bound to a body, and the traces that serve it."""
