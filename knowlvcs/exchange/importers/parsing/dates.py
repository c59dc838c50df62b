"""Dates as people write them in documents."""

import re

from knowlvcs.times import parse_time

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?")
_FORMS = [
    re.compile(rf"(?<!\w){form}(?!\d)", re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<day>\d\d?)[-/.](?P<month>0?\d|1[012])[-/.](?P<year>\d{4})",
        r"(?P<month>\d\d?)[-/](?P<day>\d\d)[-/](?P<year>\d{4})",
        rf"{_DAY}[ -](?:of )?{_MONTH},?[ -](?P<year>\d{{4}})",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    )
]


def first_date(text: str) -> tuple[str | None, str]:
    """The first date as a time, and the text without it. In 01/02/2024 the day is first, as adr-tools had it."""
    dates = [found for form in _FORMS if (found := form.search(text))]
    if not dates:
        return None, text
    found = min(dates, key=re.Match.start)
    if (exact := _ISO.match(text, found.start())) and (time := parse_time(exact[0])):
        return time, text.replace(exact[0], "", 1)
    month = int(found["month"]) if found["month"].isdigit() else 1 + _MONTHS.index(found["month"].lower())
    time = parse_time(f"{found['year']}-{month:02}-{int(found['day']):02}")
    return time, text.replace(found[0], "", 1) if time else text


def is_ambiguous(text: str) -> bool:
    found = re.match(r"\W*(\d\d?)[-/](\d\d?)[-/]\d{4}", text)
    return bool(found and int(found[1]) != int(found[2]) and max(int(found[1]), int(found[2])) <= 12)
