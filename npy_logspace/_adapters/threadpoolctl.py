"""Registers the thread pool with threadpoolctl. Importing this needs threadpoolctl 3.2 or later."""

import os

from .._config import __version__

# Importing threadpoolctl sets this variable, which disables a safety check in OpenMP runtimes.
_VARIABLE = "KMP_DUPLICATE_LIB_OK"
_was_set = _VARIABLE in os.environ
try:
    from threadpoolctl import LibController, register  # type: ignore[import-untyped, unused-ignore]
finally:
    if not _was_set:
        os.environ.pop(_VARIABLE, None)


class PoolController(LibController):  # type: ignore[misc]
    user_api = internal_api = "npy_logspace"
    filename_prefixes = ("_npy_logspace",)
    check_symbols = ("npy_logspace_get_num_threads",)

    def get_num_threads(self) -> int:
        return int(self.dynlib.npy_logspace_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.npy_logspace_set_num_threads(int(num_threads))

    def get_version(self) -> str:
        return __version__


register(PoolController)
