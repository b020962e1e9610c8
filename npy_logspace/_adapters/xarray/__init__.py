"""Calls on xarray objects: the operands are aligned and unwrapped, and the results are labeled."""

from .call import call

__all__ = ["call"]
