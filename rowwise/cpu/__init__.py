"""The CPU target: lowering to steps, tiling, and the way into the Cython engine."""

from pkgutil import extend_path

# In a checkout this folder hides the installed one, which alone has the compiled engine.
__path__ = extend_path(__path__, __name__)
