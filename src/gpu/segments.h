/* The CUDA driver of reductions, scans and scan gradients on segments. Included after the kernel.
 *
 * A thread takes a few consecutive positions of one row, and processes each *run* of equal labels
 * among them. Only its first and last run can continue in other threads. An operand with a value
 * for each row has one for each label, along the axis of the steps. */
#pragma once

#include "gpu/segment_tree.h"
#if KERNEL_KIND == REDUCTION
#include "gpu/reduction.h"
#elif KERNEL_KIND == SCAN
#include "gpu/scan.h"
#else
#include "gpu/scan_gradient.h"
#endif

enum { BUILD_FORWARD_TREE, BUILD_BACKWARD_TREE, PROCESS_RUNS };

#if KERNEL_KIND == SCAN_GRADIENT
typedef suffix_monoid backward_monoid;
#else
struct backward_monoid : prefix_monoid {
    static const bool IS_BACKWARD = true;
};
#endif

struct run {
    kernel_params p;
    index_t row, leaf, first, label;
    int count;

    __forceinline__ char *get_address(int array, index_t step) const {
        return get_row_address(p, array, row) + get_step_offset(p, array, step);
    }
    __forceinline__ char *get_item_address(int array, int i) const {
        return get_address(array, p.a.order[first + i]);
    }
    __forceinline__ bool is_included(int i) const {
        return !p.a.arrays[WHERE] || *get_item_address(WHERE, i);
    }
    __forceinline__ number load_operand(int k, int i) const {
        return is_included(i) ? load_element(p.g.storage[k], get_item_address(k, i))
                              : get_operand_identity(k);
    }
    __forceinline__ operands load(int i) const {
        operands op = get_identities();
        FOR_EACH_OPERAND(k, STEP_INPUT) * get_operand(&op, k) = load_operand(k, i);
        return op;
    }
    __forceinline__ void store(int i, operands op) const {
        FOR_EACH_OPERAND(k, STEP_OUTPUT) {
            store_element(p.g.storage[k], get_item_address(k, i),
                          is_included(i) ? *get_operand(&op, k) : get_operand_identity(k));
        }
    }

    /* Whether the segment goes on before this run, in the direction of Monoid. */
    template <class Monoid> __forceinline__ bool is_continued() const {
        index_t neighbor = Monoid::IS_BACKWARD ? first + count : first - 1;
        return 0 <= neighbor && neighbor < p.g.step_count && p.a.labels[neighbor] == label;
    }

    /* The aggregate of the segment's steps before this run, in the direction of Monoid. */
    template <class Monoid> __forceinline__ typename Monoid::type look_back() const {
        return is_continued<Monoid>() ? segment_tree<Monoid>{p, row}.look_back(leaf, label)
                                      : Monoid::identity();
    }

    /* The same with the segment's other chunks, in the later stages. */
    template <class Monoid> __forceinline__ typename Monoid::type look_back_across_chunks() const {
        const int array = Monoid::IS_BACKWARD ? SUFFIX : PREFIX;
        auto total = look_back<Monoid>();
        if (STAGE == WHOLE || !p.a.arrays[array])
            return total;
        return Monoid::combine(load_aggregate<decltype(total)>(p, array, get_address(array, label)),
                               total);
    }
};

#if KERNEL_KIND == REDUCTION
INLINE aggregate get_backward_leaf(run r) { return reduce_items(r); }

INLINE void process_run(run r) {
    bool is_last = !r.is_continued<backward_monoid>();
    if (!is_last && !HAS_ROLE(STEP_OUTPUT))
        return;
    auto get_address = [&](int array) { return r.get_address(array, r.label); };
    aggregate total = STAGE == DOWNSWEEP
                          ? load_aggregate<aggregate>(r.p, PREFIX, get_address(PREFIX))
                          : combine(combine(r.look_back<prefix_monoid>(), reduce_items(r)),
                                    r.look_back<backward_monoid>());
#if HAS_ROLE(STEP_OUTPUT)
    store_row_outputs(r, finalize_row(r.p, get_address, total, true, is_last));
#else
    finalize_row(r.p, get_address, total, true, true);
#endif
}
#elif KERNEL_KIND == SCAN
INLINE aggregate get_backward_leaf(run) { return get_identity(); }
INLINE void process_run(run r) { scan_items(r, r.look_back_across_chunks<prefix_monoid>()); }
#else
INLINE suffix_aggregate sweep_run(run r, suffix_aggregate suffix, bool has_outputs) {
    return sweep_items(
        r, [&](int k, int i) { return r.load_operand(k, i); },
        r.look_back_across_chunks<prefix_monoid>(), suffix, has_outputs);
}

INLINE suffix_aggregate get_backward_leaf(run r) {
    return sweep_run(r, get_suffix_identity(), false);
}

INLINE void process_run(run r) {
    if (STAGE != SUFFIX_UPSWEEP)
        sweep_run(r, r.look_back_across_chunks<suffix_monoid>(), true);
    else if (!r.is_continued<prefix_monoid>())
        store_aggregate(r.p, SUFFIX, r.get_address(SUFFIX, r.label),
                        combine_suffixes(r.look_back<suffix_monoid>(), get_backward_leaf(r)));
}
#endif

INLINE void run_leaf(kernel_params p, index_t row, index_t leaf) {
    tree_level leaves = get_level(p.g, 0);
    index_t start = leaf * leaves.node_size,
            end = min_index(start + leaves.node_size, p.g.step_count);
    ROLLED for (index_t first = start, next; first < end; first = next) {
        index_t label = p.a.labels[first];
        ROLLED for (next = first + 1; next < end && p.a.labels[next] == label;) next++;
        run r = {p, row, leaf, first, label, (int)(next - first)};
        bool is_continued = r.is_continued<backward_monoid>();
        if (p.g.segment_pass == BUILD_FORWARD_TREE && next == end && is_continued)
            segment_tree<prefix_monoid>{p, row}.at(leaves, leaf) = reduce_items(r);
        if (p.g.segment_pass == BUILD_BACKWARD_TREE && first == start &&
            r.is_continued<prefix_monoid>())
            segment_tree<backward_monoid>{p, row}.at(leaves, leaf) = get_backward_leaf(r);
        if (p.g.segment_pass == PROCESS_RUNS && STAGE != UPSWEEP)
            process_run(r);
        if (p.g.segment_pass == PROCESS_RUNS && STAGE == UPSWEEP && !is_continued)
            store_aggregate(p, PREFIX, r.get_address(PREFIX, label),
                            combine(r.look_back<prefix_monoid>(), reduce_items(r)));
    }
}

ENTRY_POINT(1) run_kernel(KERNEL_ARGUMENT addresses a, KERNEL_ARGUMENT geometry g) {
    index_t thread = (index_t)blockIdx.x * blockDim.x + threadIdx.x;
    index_t node = thread / g.row_count, row = thread - node * g.row_count;
    if (node >= get_level(g, g.tree_level).node_count)
        return;
    if (g.tree_level == 0)
        run_leaf({a, g}, row, node);
    else if (g.segment_pass == BUILD_FORWARD_TREE)
        segment_tree<prefix_monoid>{{a, g}, row}.build_node(g.tree_level, node);
    else
        segment_tree<backward_monoid>{{a, g}, row}.build_node(g.tree_level, node);
}
