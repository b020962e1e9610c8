"""The general path of every function that runs a kernel, for any back end.

A function's body calls `run_elementwise`, `run_reduction` or `run_scan`, which also serve the
gradients of their kind. Their `options` are those of `KernelCall.run`. To add a step of its own,
a function calls the `prepare_` form and then `run`.
"""

import operator
from functools import partial, reduce
from typing import Any

from .._arrays import shapes
from .._arrays.dtypes import get_compute_dtype
from .._arrays.groups import check_group_order
from .._arrays.labels import INDEX, merge_labels, move_labels
from .._arrays.shapes import (
    Array,
    Shape,
    can_broadcast,
    check_broadcast,
    get_reduced_shape,
    sum_to_shape,
)
from .._backends.base import Run
from .groups import convert_groups, run_without_groups
from .operands import Operands
from .output import Output
from .schema import Schema

_FORWARD_RESULT = "the forward result"
_get_shape = operator.attrgetter("shape")


def run_elementwise(
    schema: Schema, *inputs: Any, where: Any = None, dtype: Any = None, out: Any = None
) -> Any:
    """As in a ufunc, `out` may be larger than the inputs, and is unchanged where `where` is false.

    A masked input masks the result. A gradient is not masked, and passes nothing back there.
    """
    call = KernelCall(schema, inputs, where, out)
    if call.out is not None and not schema.is_gradient:
        call.broadcast_to_out()
    call.set_axes(())
    if call.has_masks:
        call.skip_masked_steps(should_mask_results=not schema.is_gradient)
    if where is not None:
        is_included = call.convert_where(call.shape, ())
        call.where = None if call.out is None else is_included
    return call.run(dtype=dtype)


def run_reduction(
    schema: Schema,
    *inputs: Any,
    axis: Any,
    where: Any = None,
    out: Any = None,
    groups: Any = None,
    num_groups: Any = None,
    **options: Any,
) -> Any:
    """Reduce over `axis`. The mask of a step input excludes terms, as `where` does."""
    has_row_output = bool(options.get("optional_output"))
    call = prepare_reduction(schema, inputs, axis, where, out, groups, num_groups, has_row_output)
    return call.run(**options)


def prepare_reduction(
    schema: Schema,
    inputs: tuple[Any, ...],
    axis: Any,
    where: Any,
    out: Any,
    groups: Any = None,
    num_groups: Any = None,
    has_row_output: bool = False,
) -> "KernelCall":
    call = KernelCall(schema, inputs, where, out, groups)
    axes = shapes.get_reduced_axes(axis, len(call.shape))
    if where is not None or call.has_masks:
        call.where = call.convert_where(call.shape, call.pop_step_masks())
    if groups is not None or num_groups is not None:
        variant = call.variant
        has_values = has_row_output or variant.outputs[0].is_per_row or bool(variant.row_indices)
        call.groups = convert_groups(call, axes, num_groups, has_values, call.where)
    call.set_axes(axes)
    return call


def run_scan(
    schema: Schema, *inputs: Any, axis: Any, out: Any = None, groups: Any = None, **options: Any
) -> Any:
    """Scan along `axis`, or run a scan's gradient. Masked steps are skipped, and stay masked."""
    return prepare_scan(schema, inputs, axis, out, groups).run(**options)


def prepare_scan(
    schema: Schema, inputs: tuple[Any, ...], axis: Any, out: Any, groups: Any = None
) -> "KernelCall":
    call = KernelCall(schema, inputs, None, out, groups)
    if not call.shape:
        call.add_axis()
    call.set_axes((shapes.get_scan_axis(axis, len(call.shape)),))
    if call.has_masks:
        call.skip_masked_steps(should_mask_results=True)
    if groups is not None:
        is_included = None if call.result_mask is None else ~call.result_mask
        call.groups = convert_groups(call, call.axes, None, False, is_included)
    return call


class KernelCall(Operands):
    """The operands of one of a schema's kernels.

    Attributes
    ----------
    shape : tuple of int
        The common shape of the forward inputs that have a value at each step.
    masks : list
        For each input, where `prepare_inputs` replaces it with the kernel's identity for it.
    """

    axes: Shape
    result_mask: Array | None = None

    def __init__(
        self, schema: Schema, inputs: tuple[Any, ...], where: Any, out: Any, groups: Any = None
    ) -> None:
        variant, index = schema.variants[-1], schema.optional_input_index
        if index is not None and inputs[index] is None:
            variant, inputs = schema.variants[0], inputs[:index] + inputs[index + 1 :]
        self.variant = variant
        Operands.__init__(self, schema, variant.inputs, inputs, where, out, groups)
        first = variant.step_indices[0]
        self.shape: Shape = self.arrays[first].shape
        for index in variant.step_indices:
            if (shape := self.arrays[index].shape) != self.shape:
                names = self.names[first], self.names[index]
                self.shape = shapes.broadcast_shapes(names, self.shape, shape)
        if schema.is_gradient:
            self.input_shapes: list[Shape] = list(map(_get_shape, self.arrays))

    def add_axis(self) -> None:
        """Take a scalar as a row of one step."""
        self.shape, self.arrays[0] = (1,), self.arrays[0][None]

    def broadcast_to_out(self) -> None:
        shape = self.backend.check_out(self.out).shape
        check_broadcast(self.names[0], self.shape, shape, "`out`")
        first = self.backend.cast(self.arrays[0], self.arrays[0].dtype)
        self.shape, self.arrays[0] = shape, self.backend.xp.broadcast_to(first, shape)

    def set_axes(self, axes: Shape) -> None:
        """Pair the remaining inputs with the steps or the rows, and compare the labels."""
        self.axes, grad_index = axes, self.variant.grad_index
        if grad_index is not None and grad_index not in self.variant.row_indices:
            shape = self.input_shapes[grad_index]
            check_broadcast(self.names[grad_index], shape, self.shape, _FORWARD_RESULT)
        for index in self.variant.row_indices:
            if self.arrays[index].ndim:
                self._expand_row_input(index)
        if len(self.labels) > 1:
            if "groups" in self.labels:
                self.labels["groups"] = move_labels(
                    self.labels["groups"], {-1: axes[0] - len(self.shape)}
                )
            merge_labels(self.labels)

    def _expand_row_input(self, index: int) -> None:
        """Give a row input length 1 on the reduced axes, if it lacks them."""
        name, shape, ndim = self.names[index], self.arrays[index].shape, len(self.shape)
        row_shape = get_reduced_shape(self.shape, self.axes, False)
        row_axes = [axis - ndim for axis in range(ndim) if axis not in self.axes]
        own_axes: Any = row_axes
        if self.groups is not None:
            check_broadcast(name, shape, self.get_row_shape(True), _FORWARD_RESULT)
            check_group_order(name, self.labels.get(name, {}).get((self.axes[0] - ndim, INDEX)))
        elif can_broadcast(shape, row_shape):
            own_axes = range(-len(row_axes), 0)
            new_axes = tuple([None if axis in self.axes else slice(None) for axis in range(ndim)])
            for arrays in (self.arrays, self.masks):
                if (array := arrays[index]) is not None and array.ndim:
                    arrays[index] = shapes.expand_to_ndim(array, len(row_axes))[new_axes]
        elif not can_broadcast(shape, get_reduced_shape(self.shape, self.axes, True)):
            is_grad = index == self.variant.grad_index
            check_broadcast(name, shape, row_shape, _FORWARD_RESULT if is_grad else "the rows")
        if name in self.labels:
            new_label_axes = dict(zip(own_axes, row_axes, strict=True))
            self.labels[name] = move_labels(self.labels[name], new_label_axes)

    def pop_step_masks(self) -> list[Array | None]:
        masks = [self.masks[index] for index in self.variant.step_indices]
        for index in self.variant.step_indices:
            self.masks[index] = None
        return masks

    def skip_masked_steps(self, should_mask_results: bool) -> None:
        """Mask each step in all the inputs, if any forward input masks it."""
        masks = [mask for mask in self.pop_step_masks() if mask is not None]
        if not masks:
            return
        step_mask = reduce(operator.or_, masks)
        for index, mask in enumerate(self.masks):
            if index not in self.variant.row_indices:
                self.masks[index] = step_mask if mask is None else mask | step_mask
        self.result_mask = step_mask if should_mask_results else None

    def get_row_shape(self, keepdims: bool) -> Shape:
        if self.groups is None:
            return get_reduced_shape(self.shape, self.axes, keepdims)
        (axis,) = self.axes
        return (*self.shape[:axis], self.groups.count, *self.shape[axis + 1 :])

    def get_runner(self) -> Run:
        """Return the back end's `run`, for the call's groups if it has any."""
        if self.groups is None:
            return self.backend.run
        is_all_excluded = self.groups.count == 0 < self.groups.labels.size
        run = (
            partial(run_without_groups, self.backend)
            if is_all_excluded
            else self.backend.run_groups
        )
        return partial(run, self.groups)

    def get_result_shape(self, keepdims: bool) -> Shape:
        if self.schema.is_gradient:
            return self.input_shapes[0]
        is_per_row = self.variant.outputs[0].is_per_row
        return self.get_row_shape(keepdims) if is_per_row else self.shape

    def make_output(self, keepdims: bool, dtype: Any) -> Output:
        output = Output(self.backend, self.dtype, dtype)
        if self.out is not None:
            output.set_out(self.out, self.get_result_shape(keepdims))
        return output

    def run(
        self,
        *,
        keepdims: bool = False,
        reverse: bool = False,
        exclusive: bool = False,
        dtype: Any = None,
        optional_output: bool = False,
        run_kernel: Run | None = None,
    ) -> Any:
        """Run the kernel, by `run_kernel` or else the back end, and return the results."""
        if dtype is None and self.variant.kernel.is_real_only:
            self.check_real(self.dtype)  # otherwise the error would name `out`
        variant, output = self.variant, self.make_output(keepdims, dtype)
        if variant.kernel.is_real_only:
            self.check_real(output.dtype)
        is_summed = self.schema.is_gradient and set(self.input_shapes[:-1]) != {self.shape}
        dtype = self.get_kernel_dtype(output.dtype)
        if is_summed:  # before it is rounded
            dtype = get_compute_dtype(dtype)
        inputs, target = self.prepare_inputs(dtype, variant.identities), None
        if self.out is not None and not is_summed:
            # A row output may be written before other rows have read a broadcast input.
            can_be_input = not variant.outputs[0].is_per_row
            target = output.get_direct_output(dtype, [*inputs, self.where], can_be_input)
        other_outputs = [None] * (variant.required_output_count + bool(optional_output) - 1)
        operands, run_kernel = (*inputs, target, *other_outputs), run_kernel or self.get_runner()
        options = self.where, bool(keepdims), bool(reverse), bool(exclusive), self.schema.name
        results = run_kernel(variant.kernel_name, dtype, operands, self.axes, *options)
        if is_summed:
            results = tuple(map(sum_to_shape, results, self.input_shapes))
        # A reduction's kernel writes the identity where a term is excluded.
        where = self.where if variant.kernel.kind == "elementwise" else None
        first = output.finalize_result(results[0], self.result_mask, where)
        return (first, *map(output.finalize_other_result, results[1:])) if other_outputs else first
