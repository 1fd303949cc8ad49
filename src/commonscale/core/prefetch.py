"""Lets a kernel ask for the rows of a large table before it needs them.

Where records are short the processor cannot foresee their ends, and so would wait for each row from memory in turn.
"""

from typing import Any

from commonscale.core.arrays import Codes, Floats

CACHE_BYTES = 2 << 20  # a smaller table stays near the processor, and asking for its rows only costs time
AHEAD = 24  # ratings


def prefetch(table: Floats, item: Codes, row: int) -> None:
    """Start to load the table's row for a rating some way after `row`. In plain Python this does nothing."""


def teach_numba() -> None:
    """Make `prefetch` compile to LLVM's instruction of that name, which Numba does not offer."""
    from llvmlite import ir
    from numba import extending, types
    from numba.core import cgutils

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hints = map(cgutils.int32_t, (0, 3, 1))  # for reading, into every cache, and as data
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(instruction, [builder.inttoptr(arguments[0], cgutils.voidptr_t), *hints])

    load = extending.intrinsic(lambda _typing, address: (types.void(types.intp), generate))

    def compiled(table: Any, item: Any, row: Any) -> None:
        load(table.ctypes.data + types.intp(item[min(types.intp(row) + AHEAD, len(item) - 1)]) * table.strides[0])

    extending.overload(prefetch, strict=False)(lambda table, item, row: compiled)
