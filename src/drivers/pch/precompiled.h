/* Precompiled for each target: parsing the intrinsics takes longer than compiling a small kernel.
 */
#include "math/number.h"
