"""Ufunc and gufunc calls whose operands NumPy would convert incorrectly.

`src/bindings/intercept.c` sends a call to its ufunc's hook unless all its operands are ordinary
NumPy arrays or numbers. `call_numpy_ufunc` then makes the call without that check.
"""

import math
import threading
from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._adapters.pandas import attach_labels
from .._arrays import containers
from .._arrays.containers import convert_container, get_library, has_ufunc_override, is_masked
from .._arrays.dtypes import BOOL, PYTHON_NUMBERS, is_bfloat16, is_floating, is_numeric, promote
from .._arrays.labels import Labels, merge_labels, move_labels
from .._arrays.shapes import Array, unwrap_out
from .._backends import NUMPY, load_backend
from .._dispatch.schema import Variant
from .._npy_logspace import add_ufunc_loop, call_numpy_ufunc, is_builtin_operand
from .protocol import has_unknown_override
from .selection import call_on_selected

Arguments: TypeAlias = dict[str, Any]

# Beside a masked array, these libraries' types determine the result's, and cannot store the mask.
_MASKLESS_LIBRARIES = frozenset(["pandas", "polars", "torch"])


class Hook(ABC):
    ufunc: np.ufunc

    def __init__(self, variant: Variant) -> None:
        self.kernel = variant.kernel
        self.names = [operand.name for operand in variant.kernel.inputs]
        self._has_bfloat16_loop, self._lock = False, threading.Lock()

    def __call__(self, args: tuple[Any, ...], options: Arguments) -> Any:
        """Convert or reject the operands, and call NumPy's implementation of the ufunc."""
        ufunc = self.ufunc
        if len(args) == ufunc.nin + 1 and "out" not in options:
            args, options["out"] = args[:-1], args[-1]
        if len(args) != ufunc.nin:
            return call_numpy_ufunc(ufunc, *args, **options)  # raises TypeError
        inputs, out = dict(zip(self.names, args, strict=True)), unwrap_out(options.get("out"))
        is_deferred = False
        for name, value in (*inputs.items(), ("out", out), ("where", options.get("where"))):
            if value is not None and type(value) is not np.ndarray:
                self._check_operand(value, name)
                is_deferred |= has_unknown_override(value)
        if is_deferred:
            inputs = _fill_unsupported_masks(inputs, args)
            return call_numpy_ufunc(ufunc, *inputs.values(), **options)
        return self._convert_and_call(inputs, out, options)

    @abstractmethod
    def _check_operand(self, value: Any, name: str) -> None: ...

    @abstractmethod
    def _convert_and_call(self, inputs: Arguments, out: Any, options: Arguments) -> Any: ...

    def _call_on_arrays(self, inputs: Arguments, arrays: Arguments, options: Arguments) -> Any:
        """Call the ufunc on `arrays`, which are the converted `inputs`."""
        args = [
            x if _should_wrap_result(x, arrays[name]) else arrays[name]
            for name, x in inputs.items()
        ]
        # An override calls the ufunc again, on the contents of its object.
        operands = (*args, unwrap_out(options.get("out")), options.get("where"))
        if not any(map(has_ufunc_override, operands)):
            self._select_bfloat16_loop(arrays, options)
            if self.ufunc.signature and all(type(x) is np.ndarray for x in args):
                args = self._cast_to_loop_dtype(args, options)
        return call_numpy_ufunc(self.ufunc, *args, **options)

    def _select_bfloat16_loop(self, arrays: Arguments, options: Arguments) -> None:
        """NumPy's promotion does not know bfloat16. Its loop is added when it is first needed."""
        kinds: Any = [type(x) if type(x) in PYTHON_NUMBERS else x.dtype for x in arrays.values()]
        if not all(isinstance(x, type) or is_numeric(x) for x in kinds):
            return
        signature = options.get("signature", (*[None] * self.ufunc.nin, options.get("dtype")))
        if type(signature) is not tuple or len(signature) != self.ufunc.nargs:
            return
        dtype = promote(*kinds) if signature[-1] is None else np.dtype(signature[-1])
        if is_bfloat16(dtype):
            if any(kind is complex for kind in kinds):  # NumPy checks only the arrays
                raise TypeError(f"cannot cast from complex128 to {dtype}")
            with self._lock:
                if not self._has_bfloat16_loop:
                    add_ufunc_loop(self.ufunc, dtype)
                    self._has_bfloat16_loop = True
            if "signature" not in options:
                options.pop("dtype", None)
            options["signature"] = tuple(dtype if x is None else x for x in signature)

    def _cast_to_loop_dtype(self, arrays: list[Array], options: Arguments) -> list[Array]:
        """NumPy converts a gufunc's inputs as a whole, which would expand overlapping views."""
        dtype, *_ = self.ufunc.resolve_dtypes(
            (*(x.dtype for x in arrays), None),
            signature=options.get("signature") or (*[None] * self.ufunc.nin, options.get("dtype")),
            casting=options.get("casting", "same_kind"),
        )
        return [NUMPY.cast(x, dtype) for x in arrays]


class ElementwiseHook(Hook):
    def __call__(self, args: tuple[Any, ...], options: Arguments) -> Any:
        """NumPy propagates masks and subclasses by itself, and so does pandas for Series."""
        if self._can_select(args, options):
            return call_on_selected(self.ufunc, args, options)
        if options or len(args) != len(self.names):
            return super().__call__(args, options)
        libraries = set()
        for name, x in zip(self.names, args, strict=True):
            if not is_builtin_operand(x):
                library = get_library(x)
                is_handled = library == "numpy" or (library == "pandas" and x.ndim == 1)
                libraries.add(library)
                if not is_handled or len(libraries) > 1 or is_bfloat16(x.dtype):
                    return super().__call__(args, options)
                self._check_operand(x, name)
        return call_numpy_ufunc(self.ufunc, *args)

    def _can_select(self, args: tuple[Any, ...], options: Arguments) -> bool:
        out, where = options.get("out"), options.get("where")
        return (
            type(out) is type(where) is np.ndarray
            and where.dtype == BOOL
            and len(args) == len(self.names)
            and all(type(x) is np.ndarray or type(x) in PYTHON_NUMBERS for x in args)
            and is_builtin_operand((out, *args))
            and out.size > 0
            and (options.get("dtype") is None or not is_bfloat16(np.dtype(options["dtype"])))
        )

    def _check_operand(self, value: Any, name: str) -> None:
        containers.check_metadata(value, name, allows_any_mask=has_ufunc_override(value))

    def _convert_and_call(self, inputs: Arguments, out: Any, options: Arguments) -> Any:
        arrays, labels = {}, {}
        # With two inputs, pandas rejects nullable columns, and a Series beside a DataFrame.
        frames = [name for name, x in inputs.items() if get_library(x) == "pandas" and x.ndim == 2]
        should_keep_pandas = len(inputs) == 1 or not frames
        for name, value in inputs.items():
            arrays[name], labels[name] = _convert_input(value, name, should_keep_pandas)
            if name in frames and not should_keep_pandas:
                arrays[name] = attach_labels(value, arrays[name])
        if containers.is_container(options.get("where")):
            where, labels["where"] = convert_container(options["where"], "where")
            options["where"] = where.filled(False) if is_masked(where) else where
        if out is not None:
            labels["out"] = containers.get_labels(out)
        # pandas and xarray align two inputs of their own types, but nothing else.
        is_aligned_by_library = all(map(has_ufunc_override, arrays.values()))
        if not is_aligned_by_library or labels.get("out") or labels.get("where"):
            merge_labels(labels)
        arrays = _fill_unsupported_masks(arrays, (*inputs.values(), out))
        return self._call_on_arrays(inputs, arrays, options)


class GufuncHook(Hook):
    def _check_operand(self, value: Any, name: str) -> None:
        containers.check_metadata(value, name)
        containers.reject_xarray(value, name, "a gufunc")

    def _convert_and_call(self, inputs: Arguments, out: Any, options: Arguments) -> Any:
        if get_library(out) == "pandas":
            raise TypeError(f"`out` must be a NumPy array, not {type(out).__name__}")
        arrays, labels = {}, {}
        for name, value in inputs.items():
            arrays[name], labels[name] = array, _ = _convert_input(value, name, False)
            # NumPy takes `out` as safe if it is an input, even if `axes` has them run differently.
            if "axes" in options and all(isinstance(x, np.ndarray) for x in (array, out)):
                arrays[name] = array.copy("K") if NUMPY.may_overlap(array, out) else array
        if len(labels) > 1 and all(labels.values()):
            for name, axis in zip(inputs, self._get_core_axes(options), strict=False):
                labels[name] = _move_core_labels_last(labels[name], arrays[name].ndim, axis)
            merge_labels(labels)

        operands = (*arrays.values(), out)
        if any(map(is_masked, operands)) and not any(map(has_ufunc_override, operands)):
            return self._call_with_masks(arrays, out, options)
        result, x = self._call_on_arrays(inputs, arrays, options), inputs[self.names[0]]
        is_like_input = out is None and "axes" not in options and self.kernel.has_step_outputs
        if is_like_input and get_library(x) == "pandas" and result.shape == x.shape:
            return attach_labels(x, result)
        return result

    def _call_with_masks(self, arrays: Arguments, out: Any, options: Arguments) -> Any:
        """Apply the masks as the function of the same name does."""
        x, core_axes = arrays[self.names[0]], self._get_core_axes(options)
        mask: Array = np.moveaxis(np.ma.getmaskarray(x), core_axes[0], -1)
        inputs = {}
        for operand, axis in zip(self.kernel.inputs, core_axes, strict=False):
            array = np.asarray(_fill_mask(arrays[operand.name], operand.identity))
            array = np.moveaxis(array, axis, -1)
            # NumPy raises ValueError if the core dimensions differ.
            if operand.role == "output_gradient" and array.shape[-1] == mask.shape[-1]:
                array = NUMPY.fill_masked(array, mask, operand.identity)
            inputs[operand.name] = array
        if self.kernel.has_step_outputs:
            options.pop("axis", None)
            options["axes"] = [*[-1] * len(inputs), core_axes[-1]]
        else:  # `keepdims` needs the original axes
            inputs = {name: np.moveaxis(array, -1, core_axes[0]) for name, array in inputs.items()}
        if is_masked(out):
            options["out"] = NUMPY.check_out(out)
        result = self._call_on_arrays(inputs, inputs, options)

        has_mask = is_masked(x) and self.kernel.has_step_outputs
        if has_mask:
            full_mask = np.empty(result.shape, bool)
            np.moveaxis(full_mask, core_axes[-1], -1)[...] = mask
        if is_masked(out):
            out.mask = full_mask if has_mask else False
            return out
        return np.ma.masked_array(result, full_mask) if has_mask else result

    def _get_core_axes(self, options: Arguments) -> list[Any]:
        """Return the axis of the core dimension of each input, and of the output if it has one."""
        count, operand_count = self.ufunc.nin + self.kernel.has_step_outputs, self.ufunc.nargs
        if "axes" not in options:
            return [options.get("axis", -1)] * count
        axes = options["axes"]
        if "axis" in options or not isinstance(axes, list):
            raise TypeError("`axes` must be a list, and cannot be combined with `axis`")
        if not count <= len(axes) <= operand_count:
            raise ValueError(
                f"`axes` has {len(axes)} entries, but there are {operand_count} operands"
            )
        return [x[0] if type(x) is tuple and len(x) == 1 else x for x in axes[:count]]


def _convert_input(value: Any, name: str, should_keep_pandas: bool) -> tuple[Any, Labels]:
    """Keep Python numbers, which promote weakly, and objects that the call will defer to."""
    if type(value) in PYTHON_NUMBERS or type(value) is np.ndarray:
        return value, {}
    library = get_library(value)
    if library == "xarray" or (library == "pandas" and should_keep_pandas):
        return value, containers.get_labels(value)
    array, labels = convert_container(value, name)
    if get_library(array) == "dask" and is_floating(array.dtype):
        array = load_backend("dask").cast(array, array.dtype)  # a chunk's dtype may be narrower
    return array, labels


def _should_wrap_result(value: Any, array: Any) -> bool:
    """Whether NumPy needs the original `value`, to call its `__array_wrap__`."""
    has_wrap = type(array) is np.ndarray and hasattr(value, "__array_wrap__")
    return has_wrap and not (isinstance(value, np.ndarray) or get_library(value) == "pandas")


def _move_core_labels_last(labels: Labels, ndim: int, core_axis: int) -> Labels:
    order = list(range(-ndim, 0))
    order.append(order.pop(normalize_axis_index(core_axis, ndim)))
    return move_labels(labels, dict(zip(order, range(-ndim, 0), strict=True)))


def _fill_unsupported_masks(arrays: Arguments, operands: tuple[Any, ...]) -> Arguments:
    """Replace masked entries by NaN, as xarray does, if the result's type cannot store a mask."""
    if _MASKLESS_LIBRARIES.isdisjoint(map(get_library, operands)):
        return arrays
    return {name: _fill_mask(array, math.nan) for name, array in arrays.items()}


def _fill_mask(array: Any, value: float) -> Any:
    return NUMPY.fill_masked(np.asarray(array), array.mask, value) if is_masked(array) else array
