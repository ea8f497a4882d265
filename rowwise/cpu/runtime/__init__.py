"""Finding or compiling the steps that the wheel does not have."""
