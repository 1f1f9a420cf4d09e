"""Sizes beyond which a file is refused rather than left to exhaust the machine."""

from premia_schemas.errors import InputError

MIB = 2**20
MAX_FILE_BYTES = 32_768 * MIB
MAX_IN_MEMORY_BYTES = 2_048 * MIB
MAX_COLUMNS = 20_000
MAX_FILES = 100_000
# Tables pack 3- to 20-fold. Small archives are spared the test, since they can do no harm.
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 256 * MIB
# The rectangle round a sheet's cells: its size, and how many times larger than the filled part it may be.
MAX_SHEET_CELLS = 100_000_000
MAX_EMPTINESS = 20
ALWAYS_LOADED_CELLS = 5_000_000


def unpacked_limit(packed_bytes: int) -> int:
    return min(MAX_FILE_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed_bytes))


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} holds more than its limit of {limit // MIB:,} MiB, once unpacked. "
            "Split it into several plain CSV or Parquet files, or leave out the columns you do not need."
        )


def check_count(name: str, count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InputError(f"{name} has {count:,} {things}, and the limit is {limit:,}. Split it into several inputs.")
