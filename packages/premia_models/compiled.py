"""How every numba kernel is compiled: free of the GIL, cached on disk, and dividing by zero as NumPy does."""

from numba import njit

kernel = njit(nogil=True, cache=True, error_model="numpy")
# Free to reorder its sums, without which they cannot use vector instructions.
summing_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
