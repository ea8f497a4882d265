"""Write NumPy for one row; rowwise runs it over every row of an array, along any axis, fused, on CPU or GPU."""

from pkgutil import extend_path

# In a checkout this folder hides the installed package, which alone has the compiled engine.
__path__ = extend_path(__path__, __name__)

from .context import Context, ContextParams
from .dispatch import kernel, launch
from .errors import TraceError
from .roles import PerColumn, PerRow, Static

__all__ = ["Context", "ContextParams", "PerColumn", "PerRow", "Static", "TraceError", "kernel", "launch"]
