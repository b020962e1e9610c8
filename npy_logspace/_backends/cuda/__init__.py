"""The CuPy back end."""

try:
    from .backend import BACKEND
except ModuleNotFoundError as error:
    if error.name != "cupy":
        raise
    raise ImportError(
        "npy_logspace.cuda needs CuPy, which is not installed. Install the build for your CUDA "
        "version, for example with `pip install cupy-cuda12x`."
    ) from error

__all__ = ["BACKEND"]
