"""Whether a checkout still has the sources that the installed engine was built from, comments and layout aside."""

import io
import re
import tokenize
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

# For each file, by its path in the checkout: a checksum of its bytes, and one of its code.
Record = dict[str, tuple[int, int]]
C_TOKEN = re.compile(r"""/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S)""", re.DOTALL)


def record(root: Path, files: Iterable[Path]) -> Record:
    return {path.relative_to(root).as_posix(): (zlib.crc32(path.read_bytes()), _code_checksum(path)) for path in files}


def changed(root: Path, built_from: Record) -> Iterator[str]:
    for name, (of_bytes, of_code) in built_from.items():
        path = root / name
        if not path.exists() or (zlib.crc32(path.read_bytes()) != of_bytes and _code_checksum(path) != of_code):
            yield name


def _code_checksum(path: Path) -> int:
    text = path.read_text("utf-8")
    tokens = filter(None, C_TOKEN.findall(text)) if path.suffix in (".c", ".h") else _python_tokens(text)
    return zlib.crc32(" ".join(tokens).encode())


def _python_tokens(text: str) -> Iterator[str]:
    """Of Cython too. A statement that is only a string is a docstring."""
    statement: list[tokenize.TokenInfo] = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.NEWLINE:
            if [each.type for each in statement] != [tokenize.STRING]:
                yield repr([statement[0].start[1], *(each.string for each in statement)])
            statement = []
        elif token.type not in (tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT):
            statement.append(token)
