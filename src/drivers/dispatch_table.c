/* The table that the build for one target and precision exports. */
#include "drivers/dispatch_table.h"

#define DECLARE_REAL(name) extern const kernel EXPORTED(real_##name);
#define DECLARE_BOTH(name) extern const kernel EXPORTED(real_##name), EXPORTED(complex_##name);
#define LIST_REAL(name) [KERNEL_##name] = &EXPORTED(real_##name),
#define LIST_COMPLEX(name) [KERNEL_##name] = &EXPORTED(complex_##name),
#define OMIT(name)

FOR_EACH_KERNEL(DECLARE_BOTH, DECLARE_REAL)

const dispatch_table EXPORTED(dispatch_table) = {
    .lane_count = LANES,
    .real_size = sizeof(real),
    .gather = EXPORTED(gather),
    .scatter = EXPORTED(scatter),
    .apply_mask = EXPORTED(apply_mask),
    .store_aggregates = EXPORTED(store_aggregates),
    .load_aggregates = EXPORTED(load_aggregates),
    .combine_aggregates = EXPORTED(combine_aggregates),
    .scan_aggregates = EXPORTED(scan_aggregates),
    .scatter_reduce = EXPORTED(scatter_reduce),
    .run_hmm = EXPORTED(run_hmm),
    .real_kernels = {FOR_EACH_KERNEL(LIST_REAL, LIST_REAL)},
    .complex_kernels = {FOR_EACH_KERNEL(LIST_COMPLEX, OMIT)},
};
