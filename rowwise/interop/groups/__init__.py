"""Ways to run a call whose groups have been found, which several adapters share.

host     runs NumPy arrays
buckets  runs the groups of each length as one dense call, where a library must see every step
results  gives the results their shapes, and fills `out=`
"""
