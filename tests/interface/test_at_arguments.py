"""`.at` rejects a read-only target, and an empty update does nothing."""

import numpy as np
import pytest
from support.child_process import get_python_output, needs_linux

import npy_logspace as ls

UPDATES = {
    "logaddexp": lambda target, indices: ls.logaddexp.at(target, indices, -9.0),
    "logaddexp of an array": lambda target, indices: ls.logaddexp.at(
        target, indices, np.full(target[indices].shape, -9, target.dtype)
    ),
    "logsubexp": lambda target, indices: ls.logsubexp.at(target, indices, -9.0),
    "log1mexp": ls.log1mexp.at,
}
INDICES = [
    0,
    [0, 1],
    np.array([0, 1]),
    (np.array([0]),),
    np.array([True, False]),
    np.s_[:],
    ...,
    [],
]


@pytest.mark.parametrize("update", UPDATES.values(), ids=UPDATES)
@pytest.mark.parametrize("shape", [(2,), (2, 2)], ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_read_only_target_is_rejected(update, shape, dtype):
    target = np.full(shape, -1, dtype)
    target.flags.writeable = False
    for indices in INDICES:
        for view in (target, target.T, np.ma.masked_array(target)):
            with pytest.raises(ValueError, match="read-only"):
                update(view, indices)
    assert (target == -1).all()


@pytest.mark.parametrize("update", UPDATES.values(), ids=UPDATES)
def test_read_only_memory_map_is_rejected(update, tmp_path):
    np.save(tmp_path / "target.npy", np.full(2, -1.0))
    target = np.load(tmp_path / "target.npy", mmap_mode="r")
    for view in (target, np.asarray(target)):
        with pytest.raises(ValueError, match="read-only"):
            update(view, np.array([0, 1]))


EMPTY_UPDATES = """
import itertools, resource
import numpy as np, npy_logspace as ls
address_space = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (address_space + (1 << 28),) * 2)
class Subclass(np.ndarray): pass
for shape, dtype in itertools.product([(6,), (1,), (0,), (6, 2)], "edD"):
    empty = np.array([], int)
    forms = [[], empty, empty.astype("u8"), (empty,), (empty, ...), empty.reshape(0, 3)]
    for indices in [*forms, np.zeros(shape[0], bool), slice(0), False]:
        target = np.zeros(shape, dtype)
        for view in (target, target[::-1], target.view(Subclass)):
            for values in (1.0, np.ones(target[indices].shape, dtype), np.ones(1, dtype)):
                ls.logaddexp.at(view, indices, values)
                if dtype != "D":
                    ls.logsubexp.at(view, indices, values)
                    ls.log1mexp.at(view, indices)
        assert not target.any()
"""


@pytest.mark.needs_system_malloc
@needs_linux
def test_empty_update_allocates_nothing():
    get_python_output(EMPTY_UPDATES)


def test_values_are_required_for_a_binary_ufunc_and_rejected_for_a_unary_one():
    target = np.zeros(2)
    with pytest.raises(TypeError, match=r"logaddexp\.at takes 3 arguments, not 2"):
        ls.logaddexp.at(target, [0])
    with pytest.raises(TypeError, match=r"log1mexp\.at takes 2 arguments, not 3"):
        ls.log1mexp.at(target, [0], 1.0)
    assert not target.any()


def test_empty_update_still_checks_shape_of_values():
    for indices in ([], np.array([], int), np.zeros(3, bool)):
        with pytest.raises(ValueError, match="broadcast"):
            ls.logaddexp.at(np.zeros(3), indices, np.ones(3))


@pytest.mark.parametrize("name", UPDATES)
def test_masked_indices_are_rejected(name):
    target, masked = np.full(2, -1.0), np.ma.masked_array([0, 1], [False, True])
    for indices in (masked, (masked,), [masked], masked >= 0):
        with pytest.raises(TypeError, match="`indices` has masked entries"):
            UPDATES[name](target, indices)
    assert (target == -1).all()
    UPDATES[name](target, masked[:1])
    assert target[0] != -1 == target[1]


@pytest.mark.parametrize("ufunc", [ls.logaddexp, ls.logsubexp])
def test_masked_indices_of_reduceat_are_rejected(ufunc):
    with pytest.raises(TypeError, match="`indices` has masked entries"):
        ufunc.reduceat(np.zeros(2), np.ma.masked_array([0, 1], [False, True]))
