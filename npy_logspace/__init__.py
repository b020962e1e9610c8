"""Fast, accurate arithmetic on logarithms.

>>> ls.logcumsumexp([-1000.0, -1000.0, 0.0])
array([-1000.        ,  -999.30685282,     0.        ])
"""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

if find_spec(f"{__name__}._npy_logspace") is None:
    raise ImportError(
        f"npy_logspace was imported from {__path__[0]}, which has no compiled extension. "
        "Install the package with `pip install .` and start Python outside the source checkout, "
        "or run `python tools/dev.py demo` to work inside it."
    )

from . import _config, _functions, _ufuncs
from . import gufuncs as gufuncs
from ._config import *  # noqa: F403
from ._functions import *  # noqa: F403
from ._functions.hmm import *  # noqa: F403
from ._ufuncs import *  # noqa: F403

# threadpoolctl has no plug-in mechanism, so the pool is registered now if it is installed.
with suppress(ImportError):
    import_module(f"{__name__}._adapters.threadpoolctl")

if not TYPE_CHECKING:  # a type checker exports the names that are imported above
    __all__ = sorted(
        [
            "gufuncs",
            *_config.__all__,
            *_functions.__all__,
            *_functions.hmm.__all__,
            *_ufuncs.__all__,
        ]
    )


def __getattr__(name: str) -> ModuleType:
    if name in ("cuda", "torch"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
