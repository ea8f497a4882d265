"""Kernels that need whole rows in memory: to sort, scan, scatter or loop.

A team of threads takes one row at a time through the whole schedule, and keeps its rows in strips.

teams       decides how large a team is, and which strips fit in shared memory
producers   has the call, and the spare strips, of each kind of producer
lower       writes the kernel
plan        puts those together
ragged      varies the kernel for groups of columns
"""
