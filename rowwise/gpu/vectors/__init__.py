"""Kernels that only fold and map. A thread moves 16 bytes at a time, and keeps the row in registers if it can.

footprint, tiers    decide how a request is dealt out to threads
exponentials        finds the sums of softmax and its relatives, which can be done in fewer passes
passes, lower       write the kernel
plan                puts those together
"""
