"""The built-ins. Each is a body like a user's, which also declares the launch options, in NumPy's positions."""
