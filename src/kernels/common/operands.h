/* Defines the `operands` struct from the kernel's declaration,
 *
 *     #define OPERANDS(DECLARE) DECLARE(name, role, identity) ...
 *
 * which lists inputs before outputs. The identity of an input is the value that has no effect: it
 * replaces masked and padding elements. The identity of an output is its value where it is masked,
 * and at the start of an exclusive scan.
 */
#pragma once

#include "kernels/common/roles.h"
#include "math/number.h"

#define DECLARE_VALUE(name, role, identity) number name;
#define DECLARE_FLAG(name, role, identity) bool name;

/* The values at one step, or for one row. A kernel reads its inputs here and assigns its outputs.
 */
typedef struct {
    OPERANDS(DECLARE_VALUE)
    /* A kernel sets the lanes that raise each floating-point exception. The processor's flags are
     * no use, since they are also set by unused lanes and by intermediate results. */
    mask invalid, overflow;
    /* Row outputs are optional, so a kernel may skip those that are not requested. */
    struct {
        OPERANDS(DECLARE_FLAG)
    } is_requested;
} operands;

#define ADD_ONE(name, role, identity) +1
#define OR_ROLE(name, role, identity) | role
#define LIST_ROLE(name, role, identity) role,
#define LIST_IDENTITY(name, role, identity) identity,

#define OPERAND_COUNT (0 OPERANDS(ADD_ONE))
#define HAS_ROLE(role) ((0 OPERANDS(OR_ROLE)) & (role))

static_assert(OPERAND_COUNT <= MAX_KERNEL_OPERANDS, "the kernel has too many operands");

/* The drivers address operands by index, in loops that the compiler unrolls. */
INLINE bool has_role(int index, int roles) {
    const int operand_roles[] = {OPERANDS(LIST_ROLE)};
    return operand_roles[index] & roles;
}

INLINE number get_operand_identity(int index) {
    const real identities[] = {OPERANDS(LIST_IDENTITY)};
    return splat_number(identities[index]);
}

INLINE number *get_operand(operands *op, int index) { return (number *)op + index; }

#define FOR_EACH_OPERAND(index, roles) \
    UNROLLED for (int index = 0; index < OPERAND_COUNT; index++) if (has_role(index, roles))

/* Every operand at its identity, and no exception raised. */
INLINE operands get_identities(void) {
    operands op = {.invalid = mask_false(), .overflow = mask_false()};
    FOR_EACH_OPERAND(k, ~0) * get_operand(&op, k) = get_operand_identity(k);
    return op;
}
