"""How every numba kernel is compiled: free of the GIL, cached on disk, and dividing by zero as NumPy does."""

from tempfile import TemporaryDirectory

from numba import config, njit

try:
    njit(cache=True)(lambda: None)
except RuntimeError:
    # Neither the install nor the home folder is writable, and numba refuses to go without a cache.
    _cache = TemporaryDirectory(prefix="premia-")
    config.CACHE_DIR = _cache.name

kernel = njit(nogil=True, cache=True, error_model="numpy")
# Free to reorder its sums, without which they cannot use vector instructions.
summing_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
# A small step of other kernels, to be compiled into them.
inlined_kernel = njit(nogil=True, cache=True, error_model="numpy", inline="always")
