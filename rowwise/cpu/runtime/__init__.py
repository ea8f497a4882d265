"""Running plans, and compiling the steps that the wheel does not have."""
