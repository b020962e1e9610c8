"""The Dask back end. It builds task graphs, and each task uses the back end of its chunks."""

from .backend import BACKEND

__all__ = ["BACKEND"]
