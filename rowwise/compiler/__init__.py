"""The target-independent middle: the IR, the op table, scheduling and the expression printer."""
