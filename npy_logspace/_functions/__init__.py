"""The public functions. Each is exported by being decorated with `implements`."""

from typing import TYPE_CHECKING

from .._dispatch.public import PUBLIC_FUNCTIONS
from .gradients import *  # noqa: F403
from .jvps import *  # noqa: F403
from .products import *  # noqa: F403
from .recurrences import *  # noqa: F403
from .reductions import *  # noqa: F403
from .scans import *  # noqa: F403
from .softmaxes import *  # noqa: F403

if not TYPE_CHECKING:  # a type checker exports the names that those modules define
    __all__ = [schema.name for schema in PUBLIC_FUNCTIONS if not schema.is_ufunc]
