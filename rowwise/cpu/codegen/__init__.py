"""From a schedule to steps and their C source. It knows no sizes, and needs no engine."""
