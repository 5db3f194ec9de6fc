"""The words of memory in which guarded code says that Python might have done something else."""

import ctypes
import threading
from enum import Enum, IntFlag, auto


class Cause(Enum):
    """Each value completes "On this line, ..."."""

    OVERFLOW = "an integer outgrows 64 bits"
    SHIFT = "a shift count is negative or above 63"
    POWER = "a power is negative, or is rounded in another way"
    ROUNDING = "an integer above 2^53 is held in a float"
    NEGATIVE_ZERO = "an integer is held in a float, and becomes -0.0"
    NOT_FINITE = "a float is infinite, not a number, or too large for an integer"
    BOOLEAN = "a boolean is used as a number (wrap it in int(), or write `not` for `~`)"
    NUMPY = "a numpy scalar follows numpy's rules (wrap it in int(), float() or complex())"
    MIXED = "numbers of different types are made one type"
    UNASSIGNED = "a local variable is read before it is assigned"
    UNCHECKED = "an operation is not known to give Python's result"


class Leak(IntFlag):
    """A value of this sort has left a function, so from now on any argument or field may hold one."""

    NUMPY = auto()  # an int64, float64, complex128 or bool of numpy's
    BOOL_AS_INT = auto()
    INT_AS_FLOAT = auto()
    REAL_AS_COMPLEX = auto()


class Watch(ctypes.Structure):
    """A site is a file's number in the high half, and a line."""

    _fields_ = (
        ("error_site", ctypes.c_int64),  # where an exception first left protocol code
        ("doubt_site", ctypes.c_int64),  # where a guard first tripped
        ("cause", ctypes.c_int64),  # its place in Cause
        ("halts", ctypes.c_int64),  # whether a guard that trips also stops the kernel
        ("leaks", ctypes.c_int64),
    )


SYMBOL = "mpiemu_watch"
watch = Watch()
watch_lock = threading.Lock()  # kernels run without the GIL, and share the one watch
