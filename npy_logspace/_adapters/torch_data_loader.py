"""Detection of PyTorch's DataLoader worker processes, without importing PyTorch."""

import os
import sys
import weakref
from collections.abc import Callable
from importlib import import_module


def call_in_data_loader_workers(callback: Callable[[], None]) -> None:
    """Call `callback` before any dataset code runs, in this process or a fork that is a worker."""

    def check_process(_: object = None) -> None:
        target = getattr(sys.modules["multiprocessing"].current_process(), "_target", None)
        if str(getattr(target, "__module__", "")).startswith("torch.utils.data."):
            callback()

    def check_forked_process() -> None:
        # The child's `Process` object becomes current only after `os.fork` has returned.
        if "torch" in sys.modules:
            import_module("multiprocessing.util").register_after_fork(callback, check_process)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=check_forked_process)
    if "multiprocessing.process" in sys.modules:
        check_process()
        # A spawned child imports modules under a placeholder `Process`, which is released when
        # the real one becomes current.
        weakref.finalize(import_module("multiprocessing").current_process(), check_process)
