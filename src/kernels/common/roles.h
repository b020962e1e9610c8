/* The kinds of kernel and the roles of their operands. They are macros so that #if can test them.
 *
 * A *row* is one sequence that is reduced or scanned, and a *step* is a position in it. */
#pragma once

#define ELEMENTWISE 0
#define REDUCTION 1
#define SCAN 2
#define SCAN_GRADIENT 3

/* An operand has a value for each step or for each row. An OUTPUT_GRADIENT is an input with a value
 * for each step of the forward result, which an exclusive scan offsets from the other inputs. */
#define STEP_INPUT 1
#define OUTPUT_GRADIENT 2
#define STEP_OUTPUT 4
#define ROW_INPUT 8
#define ROW_OUTPUT 16

#define STEP_INPUTS (STEP_INPUT | OUTPUT_GRADIENT)

/* The limits of the drivers, which assert them for each kernel at compile time. A *field* is one
 * vector of a struct. */
enum { MAX_KERNEL_OPERANDS = 6, MAX_FIELDS = 16 };
