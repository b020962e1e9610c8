"""Pairs of ``(shape, axis)`` that together make the runtime select each of its strategies.

A lane is one SIMD element, a panel is one row in each lane, a tile is some steps of some panels,
and a partition is a part of a row that is processed as a row.
"""

SMALL = {
    "one short row": ((13,), 0),
    "one unpartitioned row": ((127,), 0),
    "one row of whole vectors": ((256,), 0),
    "inner reduction of two rows": ((2, 203), 1),
    "inner reduction of one long row": ((2100,), 0),
    "long row with a remainder tile": ((4099,), 0),
    "two long rows": ((2, 900), 1),
    "many short rows": ((301, 5), 1),
    "contiguous rows of 3": ((70, 3), 1),
    "contiguous rows of 4": ((70, 4), 1),
    "rows of several tiles": ((19, 150), 1),
    "rows longer than a gradient tile": ((17, 260), 1),
    "few columns": ((700, 3), 0),
    "many columns": ((21, 133), 0),
    "middle axis": ((3, 140, 7), 1),
    "middle axis with a partial panel": ((11, 6, 19), 1),
}

LARGE = {
    "one row in few partitions": ((50_021,), 0),
    "one row in many partitions": ((3 * 32768 + 77,), 0),
    "few rows in many partitions": ((3, 33_001), 1),
    "rows partitioned for parallelism": ((33, 2100), 1),
    "unpartitioned rows": ((140, 530), 1),
    "rows of the maximum tile length": ((33, 767), 1),
    "inner reduction of many rows": ((37, 1279), 1),
    "columns with cache set conflicts": ((150, 512), 0),
    "many rows of 2": ((40_001, 2), 1),
    "few columns in many partitions": ((35_003, 3), 0),
    "one panel of columns": ((4500, 16), 0),
    "many long columns": ((270, 301), 0),
    "many short columns": ((3, 33_003), 0),
    "long middle axis": ((3, 5000, 5), 1),
    "short middle axis": ((90, 9, 83), 1),
}

# Indices on both sides of the boundaries of vectors, tiles and partitions.
BOUNDARY_INDICES = sorted(
    {
        boundary + offset
        for boundary in (1, 4, 8, 16, 48, 64, 112, 128, 256, 1040, 32768)
        for offset in (-1, 0)
    }
)
