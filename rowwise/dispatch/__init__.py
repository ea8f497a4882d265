"""The way in: `launch`, kernels and settings."""

from .kernels import Launcher, kernel, launch

__all__ = ["Launcher", "kernel", "launch"]
