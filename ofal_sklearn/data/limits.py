"""The sizes that the library refuses, and the memory that it allows itself."""

MAX_IMAGE_VALUES = 512 * 512 * 4
MAX_DENSE_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2**21
MAX_CLASSES = 5_000

# Counted in numbers, of four bytes each once encoded.
CHUNK_VALUES = 2**22
WORKING_SET_VALUES = 2**25

# Sparse rows wider than this are reduced to their main components instead of made dense.
WIDE_SPARSE_COLUMNS = 512
