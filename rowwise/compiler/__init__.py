"""Passes over the IR that both targets share: scheduling, gradients and the expression printer."""
