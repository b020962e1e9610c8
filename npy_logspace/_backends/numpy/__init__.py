"""The NumPy back end, which runs the extension's kernels on the CPU."""

from .backend import BACKEND

__all__ = ["BACKEND"]
