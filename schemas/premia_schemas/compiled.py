"""How every numba kernel is compiled: free of the GIL, cached on disk, and dividing by zero as NumPy does."""

from tempfile import TemporaryDirectory
from typing import Any

from llvmlite import ir
from numba import config, njit, types
from numba.extending import intrinsic

try:
    njit(cache=True)(lambda: None)
except RuntimeError:
    # Neither the install nor the home folder is writable, and numba refuses to go without a cache.
    _cache = TemporaryDirectory(prefix="premia-")
    config.CACHE_DIR = _cache.name

kernel = njit(nogil=True, cache=True, error_model="numpy")
# Makes no arrays, and so counts no references to them: that can cost more than a short loop does.
inner_kernel = njit(nogil=True, cache=True, error_model="numpy", _nrt=False)
# Free to reorder its sums, without which they cannot use vector instructions.
summing_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """In a kernel, starts to bring this item of a contiguous array into the cache. It is only a hint, on any CPU."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        # For reading, to be kept in every level of the cache, and data rather than code.
        operands = [builder.gep(data, [arguments[1]]), *(ir.IntType(32)(flag) for flag in (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), operands)

    return types.void(array, offset), generate
