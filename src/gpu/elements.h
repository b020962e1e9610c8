/* The element types of arrays, and their conversion to and from `number`. */
#pragma once

#include "gpu/intrinsics.h"
#include "gpu/params.h"

struct alignas(sizeof(number)) native_element {
    number value;
};

INLINE number to_number(native_element e) { return e.value; }
INLINE void from_number(native_element &e, number z) { e.value = z; }

#if HAS_NARROW_STORAGE
struct float16_element {
    unsigned short bits;
};

INLINE number to_number(float16_element e) { return from_float16(e.bits); }
INLINE void from_number(float16_element &e, number z) { e.bits = to_float16((float)z); }

/* The upper 16 bits of a float32, rounded to nearest with ties to even. */
struct bfloat16_element {
    unsigned short bits;
};

INLINE number to_number(bfloat16_element e) { return from_bits((bits)e.bits << 16); }
INLINE void from_number(bfloat16_element &e, number z) {
    bits b = to_bits(z);
    e.bits = (unsigned short)((z == z ? b + 0x7fff + (b >> 16 & 1) : b | 0x400000) >> 16);
}
#endif

/* Calls `function` with a value of the element type of `storage`. */
template <class Function> INLINE void with_element_type(int storage, Function function) {
#if HAS_NARROW_STORAGE
    if (storage == STORAGE_FLOAT16)
        return function(float16_element{});
    if (storage == STORAGE_BFLOAT16)
        return function(bfloat16_element{});
#endif
    function(native_element{});
}

/* The widest access, which takes the fewest instructions per byte. */
enum { PACKET_BYTES = 16 };

template <class Element> struct alignas(PACKET_BYTES) packet {
    enum { SIZE = PACKET_BYTES / sizeof(Element) };
    Element elements[SIZE];
};

INLINE number load_element(int storage, const char *address) {
    number z;
    with_element_type(storage, [&](auto e) { z = to_number(*(const decltype(e) *)address); });
    return z;
}

INLINE void store_element(int storage, char *address, number z) {
    with_element_type(storage, [&](auto e) { from_number(*(decltype(e) *)address, z); });
}

/* An aggregate in the array PREFIX or SUFFIX, which has a first axis for its fields. */
template <class Aggregate>
INLINE Aggregate load_aggregate(kernel_params p, int array, const char *address) {
    Aggregate result;
    UNROLLED for (int f = 0; f < FIELD_COUNT(Aggregate); f++)((vec *)&result)[f] =
        load(address + f * p.g.field_strides[array - PREFIX]);
    return result;
}

template <class Aggregate>
INLINE void store_aggregate(kernel_params p, int array, char *address, Aggregate value) {
    UNROLLED for (int f = 0; f < FIELD_COUNT(Aggregate); f++)
        store(address + f * p.g.field_strides[array - PREFIX], ((vec *)&value)[f]);
}
