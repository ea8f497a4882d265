"""What the build compiles ahead of time. It imports this package, which therefore must not need the engine."""
