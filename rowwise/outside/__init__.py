"""What a body reads from outside itself. A trace is good only for as long as all of that stays as it was.

bytecode    reads a function's instructions
paths       finds in a function's bytecode what it reads, such as `config.scale`
walk        follows those paths through the objects that they lead to, and through the functions that it meets
uses        guards the values that those paths end on
snapshot    is what a walk leaves: guards to check on every call, and a key by which bodies share their traces
recorder    does the walk's reading, and leaves a guard and a part of the key for each read
objects     looks into an object without running its code
contents    reads the values in arrays, tensors and tables
libraries   tells the user's code, which is followed, from a library's, which is not
purity      refuses a body that would give each row something else: it draws random numbers, or changes what it reads
impure      knows the random generators and the clocks
questions   finds tests such as `type(x) is float`, which a traced value cannot answer truly
type_tests  watches those while a body is traced, and refuses one that would go wrong
"""

from .libraries import is_fixed
from .purity import trace_faithfully
from .snapshot import Identity, Snapshot, constant_key, is_constant
from .uses import take_snapshot

__all__ = ["Identity", "Snapshot", "constant_key", "is_constant", "is_fixed", "take_snapshot", "trace_faithfully"]
