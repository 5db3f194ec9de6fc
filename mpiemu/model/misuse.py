"""What goes wrong in handlers, in the same words on both backends."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum, auto

from mpiemu.errors import Line, MpiemuError, ProtocolError, describe_crash

MAX_LIST = 1 << 24
MAX_NAMES = 256
MAX_NAME_LENGTH = 64
MAX_DELAY = 1 << 30


class Mistake(IntEnum):
    NO_SUCH_PORT = auto()
    NO_SUCH_ADDRESS = auto()
    TOO_FAR = auto()
    SEND_BUFFER_FULL = auto()
    LIST_FULL = auto()
    BAD_DELAY = auto()
    BAD_BOUND = auto()
    BAD_NAME = auto()
    TOO_MANY_NAMES = auto()
    WRONG_TYPE = auto()
    NOT_A_MESSAGE = auto()


_TEXTS = {
    Mistake.NO_SUCH_PORT: "there is no port {0} here. Use one of node.ports",
    Mistake.NO_SUCH_ADDRESS: "there is no processor {0}. Addresses run from 0 to node.shape.size - 1",
    Mistake.TOO_FAR: "node.status asks about a processor {0} hops away. That needs --radius {0}",
    Mistake.SEND_BUFFER_FULL: (
        "the send buffer is full, with {0} messages from one round. Look for a handler that sends"
        " without end, or raise --message-limit"
    ),
    Mistake.LIST_FULL: f"a list field is full, with {MAX_LIST} items. Look for an endless loop",
    Mistake.BAD_DELAY: f"a timer cannot be due in {{0}} rounds. Give 1 to {MAX_DELAY}",
    Mistake.BAD_BOUND: "there is no random number below {0}. Give a bound of 1 or more",
    Mistake.BAD_NAME: f"a reason or figure needs a name of 1 to {MAX_NAME_LENGTH} characters",
    Mistake.TOO_MANY_NAMES: f"there are more than {MAX_NAMES} reasons and figures. Keep numbers out of them",
    Mistake.WRONG_TYPE: "the field {0}, and cannot hold {1}. Change the value or the declaration",
    Mistake.NOT_A_MESSAGE: "{0} is not a message. Pass the one that arrived, or node.new_message()",
}


class Misuse(Exception):
    """A Mistake, then the values that its text names."""

    def __str__(self) -> str:
        return _TEXTS[Mistake(self.args[0])].format(*self.args[1:])


def protocol_error(error: BaseException, place: str, line: Line | None = None) -> ProtocolError:
    """One message for an exception in a protocol's code: where, what, and the line that raised it."""
    return ProtocolError(describe_crash(place, error, _describe(error), line))


def _describe(error: BaseException) -> str:
    if isinstance(error, Misuse | MpiemuError):
        return str(error).rstrip(".")
    if isinstance(error, IndexError):  # lists, numpy and numba each word these two differently
        return "an index is out of range"
    if isinstance(error, ZeroDivisionError):
        return "division by zero"
    text = f"{type(error).__name__}: {error}".rstrip(".: ")
    if isinstance(error, AttributeError):
        for owner, section in (("State", "State"), ("Advice", "Advice"), ("Message", "Header")):
            if str(error).startswith(f"'{owner}' object has no attribute"):
                return f"{text}. Declare the field in the protocol's class {section}"
        if "has no setter" in text:
            return f"{text}: it is read-only"
    return text


@contextmanager
def running(name: str, method: str) -> Iterator[None]:
    """Turn a crash in a protocol's method into one message."""
    try:
        yield
    except MpiemuError:
        raise
    except (Exception, SystemExit) as error:
        raise protocol_error(error, f"{name}, in {method}") from None
