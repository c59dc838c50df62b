"""Putting users' text into a file that agents read raw: as typed, but unable to import or hide anything."""

import re

# In CLAUDE.md or GEMINI.md, a word that starts with @ pulls in the file that it names, unless it is in code.
_IMPORT = r"(?P<kept>\\[\\@]|[^\W_]@[\w.-]+)|@(?=\S)"
_IN_CODE = re.compile(_IMPORT)
_IN_PROSE = re.compile(rf"{_IMPORT}|`|<(?=!--)")
_ESCAPES = {"@": "\\@", "`": "&#96;", "<": "&lt;"}
# Hosts agree on where a span ends only if it holds no run of backticks as long as its own.
_SPAN = re.compile(r"(?<![`\\])(`+)(?!`)(?:(?!\1).)+\1(?!`)")
# A tag, a link's address or a bare link that is open could take a span's first backtick for its own.
_OPEN = re.compile(r"""<[^\s>][^>]*$|<[!?]|<.*=\s*["']|\]\(|(://|www\.)\S*$""", re.IGNORECASE)


def _escaped(found: re.Match[str]) -> str:
    return found["kept"] or _ESCAPES[found[0]]


def as_typed(line: str) -> str:
    """Only an import, the start of a comment and a backtick without a partner are escaped."""
    done, end, is_code = "", 0, True
    for span in _SPAN.finditer(line):
        prose = _IN_PROSE.sub(_escaped, line[end : span.start()])
        is_code = is_code and not _OPEN.search(prose)
        done += prose + (span[0] if is_code else _IN_CODE.sub(_escaped, span[0]).replace("<!--", "&lt;!--"))
        end = span.end()
    return done + _IN_PROSE.sub(_escaped, line[end:])
