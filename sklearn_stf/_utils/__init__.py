"""Threads, limits and records: what every other layer stands on."""

from . import _simd  # before any kernel is imported
from ._extras import import_extra
from ._files import replacing
from ._limits import (
    MAX_ASPECT,
    MAX_CHANNELS,
    MAX_CLASSES,
    MAX_PIXELS,
    check_result_size,
)
from ._parallel import batches, checkpoint, count_threads, share_out, thread_map
from ._record import RECORDS, Record
from ._sklearn import HasMethods, Interval, RealNotInt, StrOptions
