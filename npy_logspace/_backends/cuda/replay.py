"""The fast path on a GPU. A call that was just one launch on its arguments is recorded, and a later
call with the same shapes, strides, dtypes and options repeats that launch."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import cupy

from .launch import RECORDED_LAUNCHES, PreparedCall, is_capturing_with_pool

_OPTION_TYPES = frozenset([type(None), bool, int])


class Recording(NamedTuple):
    prepared_call: PreparedCall
    argument_indices: list[int]
    """For each array of the launch, the index of its argument, or -1."""
    has_one_result: bool


def call_or_replay(
    name: str, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
) -> Any:
    """Return ``function(*args, **kwargs)``, or None if an argument rules out the fast path."""
    values = [*args, *kwargs.values()]
    key: list[Any] = [name, *kwargs]
    device = cupy.cuda.runtime.getDevice()
    for value in values:
        kind = type(value)
        if kind is cupy.ndarray and value.data.device_id == device:
            key.append((value.shape, value.strides, value.dtype))
        elif kind in _OPTION_TYPES:
            key.append((kind, value))
        else:
            return None
    recordings = find_recordings(device, *key)
    if not recordings:
        if is_capturing_with_pool():  # the call may have temporaries, which the graph must own
            return None
        return _record_call(recordings, function, values, list(kwargs))
    if recordings[0] is None:
        return None
    prepared_call, indices, has_one_result = recordings[0]
    values.append(None)
    results = prepared_call([values[index] for index in indices])
    return results[0] if has_one_result else results


@lru_cache(maxsize=1024)
def find_recordings(device: int, *key: Hashable) -> list[Recording | None]:
    """Return a list for the call's recording, which is None if the call cannot be replayed."""
    return []


def _record_call(
    recordings: list[Recording | None],
    function: Callable[..., Any],
    values: list[Any],
    keywords: list[str],
) -> Any:
    """Each argument gets a view of its own, by which it is recognized among the launch's arrays."""
    views = [x.view() if type(x) is cupy.ndarray else x for x in values]
    positional_count = len(values) - len(keywords)
    launches: list[Any] = []
    token = RECORDED_LAUNCHES.set(launches)
    try:
        result = function(
            *views[:positional_count], **dict(zip(keywords, views[positional_count:], strict=True))
        )
    finally:
        RECORDED_LAUNCHES.reset(token)
    results = result if type(result) is tuple else (result,)
    indices = {id(x): index for index, x in enumerate(views) if type(x) is cupy.ndarray}
    recording = None
    if len(launches) == 1 and indices.keys().isdisjoint(map(id, results)):  # there is no `out`
        prepared_call, arrays, outputs = launches[0]
        is_on_arguments = {id(x) for x in arrays if x is not None} == indices.keys()
        if is_on_arguments and list(map(id, results)) == list(map(id, outputs)):
            recording = Recording(
                prepared_call, [indices.get(id(x), -1) for x in arrays], type(result) is not tuple
            )
    recordings.append(recording)
    originals = tuple(values[indices[id(y)]] if id(y) in indices else y for y in results)
    return originals if type(result) is tuple else originals[0]
