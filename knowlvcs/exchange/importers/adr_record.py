"""One architecture decision record, in the style of Nygard, MADR or log4brains, taken apart."""

import re
from collections.abc import Iterator

from knowlvcs.exchange.importers.interface import SourceFile
from knowlvcs.exchange.importers.parsing.dates import first_date, is_ambiguous
from knowlvcs.exchange.importers.parsing.sections import (
    Document,
    Section,
    blocks,
    paragraphs,
    says_nothing,
    without_comments,
)

_ROLES = {
    "status": r"status",
    "date": r"date",
    "context": r"context( (and|&) problem( statement)?)?|problem statement|(decision )?drivers",
    "options": r"considered (options|alternatives)|(options|alternatives)( considered)?",
    "decision": r"decisions?( outcome)?|proposal",
    "links": r"links|more information",
    "other": r"consequences",
}
_ROLE = re.compile(
    rf"[\W\d]*(?:{'|'.join(f'(?P<{role}>{names})' for role, names in _ROLES.items())})\W*", re.I
)
_FIELD = re.compile(
    r"[\s>|#]*(?:[-*+]\s+)?[*_]*(status|date|tags|super[sc]edes|super[sc]eded[ -]by)[*_]*\s*[:|][*_]*\s*(.*)",
    re.I,
)
_NEXT_FIELD = re.compile(r"[\s>]*(?:[-*+] |\||[*_]*[A-Z][\w -]{0,30}[*_]*:)")
_NUMBER = re.compile(r"\[?(?:ADR[-_ #]*\d+\]?(?:[.:]|\s+[-–—|])?|\d+(?:[.:]|\s+[-–—])|0\d+)\s+", re.I)
_BULLET = re.compile(r" {0,3}(?:[-*+]|\d+[.)])\s+")
_PEOPLE = ("deciders", "decision-makers", "consulted", "informed")
_LINKS = ("supersedes", "superseded-by", "superseded_by")


def role_of(section: Section) -> str | None:
    found = _ROLE.fullmatch(section.title)
    return found.lastgroup if found else None


class Record:
    """`status` is the source's own words, and `links` the statements that may name other records."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.document = Document(file)
        self.status, self.title = "", ""
        self.date: str | None = None
        self.tags: list[str] = []
        self.links: list[str] = []
        self.alternatives: list[str] = []
        self.notes: list[str] = []
        self.roles: set[str] = set()
        self._head: list[str] = []
        self._context: list[str] = []
        self._rest: list[str] = []
        self._option_level = 0
        self._read_front_matter()
        self._read_sections()
        self.reasoning = "\n\n".join(filter(None, self._context))
        head, rest = paragraphs(*self._head), "\n\n".join(filter(None, self._rest))
        # What was decided comes first, since lists show only the start of an item.
        is_last = "decision" in self.roles and rest and head
        self.content = f"{rest}\n\n---\n\n{head}" if is_last else paragraphs(head, rest)

    def _read_front_matter(self) -> None:
        front = self.document.front
        self.title, self.tags = front.text("title"), front.members("tags")
        fields = ("status", "date", *_LINKS, *_PEOPLE)
        kept = [
            f"{key}: {text}"
            for key in fields
            if (text := front.text(key)) and not self._take(key, text, front.line_of[key])
        ]
        self._head.append("\n".join(f"- {line}" for line in (*kept, *front.prose("title", "tags", *fields))))

    def _read_sections(self) -> None:
        before, *sections = self.document.sections
        self._head += self._without_fields(before)
        if sections and not role_of(sections[0]) and (sections[0].level == 1 or not self.title):
            named, self.title = _without_number(self.title), sections[0].title or self.title
            self._head += [named] if " " in named and named not in self.title else []
            self._head += self._without_fields(sections.pop(0))
        self.title = _without_number(self.title)
        role, level = "other", 0
        for section in sections:
            own = role_of(section)
            # A known heading below another is only a part of it, unless it is the decision or its status.
            is_part = 0 < level < section.level and not (
                own in ("decision", "status") and own not in self.roles
            )
            if not is_part:
                role, level = own or "other", section.level
            self._read_section(section, role, is_part)
            self.roles.add(role)

    def _read_section(self, section: Section, role: str, is_part: bool) -> None:
        whole = paragraphs(section.heading, section.body)
        if role == "context":
            self._context.append(whole if self._context else section.body)
        elif role == "options" and not is_part:
            self._read_options(section)
        elif role == "options":
            self._context.append(whole)
            if section.level == self._option_level:
                self.alternatives.append(section.title)
        elif role in ("status", "date") and not is_part and role not in self.roles:
            body = "\n".join(self._without_fields(section))
            if not says_nothing(body) and not self._take(role, body, section.body_line):
                self._head.append(paragraphs(section.heading, body))
        elif (field := _FIELD.fullmatch(section.title)) and not self._rest:
            is_taken = self._take(field[1].lower(), field[2], section.line)
            self._head.append(section.body if is_taken else whole)
        else:
            if role == "links":
                self.links += self._statements(section.body)
            self._rest.append(section.body if role == "decision" and not self._rest else whole)

    def _read_options(self, section: Section) -> None:
        others = []
        for block in blocks(section.body):
            if bullet := _BULLET.match(block):
                self.alternatives.append(block[bullet.end() :].strip())
            else:
                others.append(block)
        self.alternatives = list(filter(None, self.alternatives))
        # Without a list, each option has a heading of its own.
        self._option_level = 0 if self.alternatives else section.level + 1
        if text := "\n".join(others).strip("\n"):
            # What is said about the options is part of the reasons.
            self._context.append(paragraphs(section.heading, text))

    def _without_fields(self, section: Section) -> list[str]:
        """Its text, less the lines such as `Status: accepted` that are wholly kept elsewhere."""
        kept = []
        for number, lines in self._wrapped(section):
            text = "\n".join(lines)
            field = _FIELD.fullmatch(" ".join(map(str.strip, lines)))
            field = field if field and not self.document.is_code(number) else None
            if not (field and self._take(field[1].lower(), field[2], number) and "|" not in text):
                kept.append(text)
        return [text] if (text := "\n".join(kept).strip("\n")) else []

    def _wrapped(self, section: Section) -> Iterator[tuple[int, list[str]]]:
        """Its lines, with a field that is wrapped over several as one."""
        start, group = section.body_line, list[str]()
        in_comment = False
        for number, line in enumerate(section.body.split("\n"), section.body_line):
            if (
                group
                and not in_comment
                and not (line and _FIELD.match(group[0]) and not _NEXT_FIELD.match(line))
            ):
                yield start, group
                start, group = number, []
            group.append(line)
            in_comment = "-->" not in line and (in_comment or line.lstrip().startswith("<!--"))
        yield start, group

    def _take(self, key: str, text: str, line: int) -> bool:
        """Note a field's value, and say whether nothing of it would be lost by leaving out its text."""
        text = without_comments(text).strip("| \n")
        if key == "status":
            self.status = self.status or text
            self.links += self._statements(text)
            return text == self.status and text.strip("*_`.").lower() in (
                "",
                "accepted",
                "approved",
                "rejected",
                "deprecated",
            )
        if key == "date" and not self.date:
            self.date, rest = first_date(text)
            where = f"{self.file.name}, line {line}"
            if text and not self.date:
                self.notes.append(f"{where}: the date could not be read, and is kept as text.")
            elif is_ambiguous(text):
                self.notes.append(
                    f"{where}: the date was read as day/month/year. Write YYYY-MM-DD to be sure."
                )
                return False
            return not re.search(r"\w", rest)
        if key == "tags":
            self.tags += re.findall(r"[^\s,`#]+", text)
            return True
        if key.startswith("super"):
            self.links.append(f"{re.sub('[-_]', ' ', key)} {text}")
        return False

    @staticmethod
    def _statements(text: str) -> list[str]:
        """A line in lower case goes on from the one before, so it does not start a statement."""
        text = re.sub(r"(?ms)^\s*(```|~~~).*?^\s*\1", "", without_comments(text))
        return [" ".join(part.split()) for part in re.split(r"(?<! by)(?<!edes)\n(?![ \t]*[a-z\[(])", text)]


def _without_number(title: str) -> str:
    found = _NUMBER.match(title)
    return title[found.end() :] if found else title
