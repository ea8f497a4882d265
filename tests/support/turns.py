"""Where each pairing of a case with a variation takes a compilation, the cases take turns at the variations."""

import os

EXHAUSTIVE = bool(os.environ.get("ROWWISE_TEST_EXHAUSTIVE"))


def by_turns(variations, turn):
    """A list of the one variation whose turn it is. In an exhaustive run, all of them."""
    return list(variations) if EXHAUSTIVE else [variations[turn % len(variations)]]
