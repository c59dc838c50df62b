"""Adding lines to the end of a user's file so that they can be taken out without a trace.

The file is the only record, since it may be a teammate who takes them out. So exactly one line ending goes
before the lines, unless the file is new. None stands for a file that does not exist.
"""


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def appended(text: str | None, lines: str, newline: str) -> str:
    return lines if text is None else text + newline + lines


def rejoined(before: str, after: str, newline: str) -> str | None:
    """What stays of a file, given what stands before and after the lines that were appended."""
    if not before and not after:
        return None
    earlier = before.removesuffix(newline)
    ends_a_line = not earlier or earlier.endswith(("\n", "\r"))
    return (earlier if ends_a_line or not after else before) + after
