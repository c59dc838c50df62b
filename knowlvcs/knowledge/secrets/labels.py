"""Secrets that are known by the name beside them, as in `DB_PASSWORD=…`, `--token …` or `Bearer …`.

Every repeat in the patterns that search a text has a bound, so their time is linear in its length.
"""

import re
from collections.abc import Iterator

from knowlvcs.knowledge.secrets.values import is_placeholder, looks_chosen, looks_generated

# Each label, and each option of a command, starts with one of these, in some case.
HINTS = (b"pass", b"pw", b"secret", b"token", b"key", b"auth", b"bearer", b"credential", b"sig=", b" -")
# What follows a hint shows that it is mere prose, both in a text and in its JSON.
_PROSE = (
    rb"(?<!=)[aei]"  # No label goes on with these letters, as "passed" and "authentic" do.
    # The next word is too short and plain to be a credential, and does not lead to one.
    rb"|[a-z]{0,10}+[.,]? (?:is |was )?+(?!(?:now|for|value|bearer|basic|token|bot|apikey)\b)[a-z]{1,11}+[.,]? "
)

_QUOTE = r"""(?:\\?["'`])"""
_GAP = r"[ \t]{0,40}+"
_NOUN = (
    r"(?P<noun>pass(?:word|wd|phrase|code)|pwd?|secret|token|key|authorization|bearer|credentials?"
    # These words are common in prose, so they count only as a part of a name or as a setting.
    r"|(?<=[-_.])pass|(?-i:(?<=[a-z])Pass)|(?<!\w )\bpass(?=:)|(?<=_)auth"
    r"|\b(?:pass|auth)(?==|\\?\":|: [\"'])|(?<=[?&])sig(?==))"
    r"(?:[-_.]?(?:prod|production|staging|dev|test|live|ci|old|new|value|base|\d{1,2}))?"
)
_ASSIGNS = "|".join(
    (
        rf"{_QUOTE}?[\]*]{{0,2}}{_GAP}(?::=|[=-]>|[=\uff1a]|:(?: \w{{1,20}} =)?)\*{{0,2}}{_GAP}\[?",  # "name": …
        rf"{_QUOTE}?[,:]?\s{{0,40}}+\{{?{_QUOTE}?value{_QUOTE}?{_GAP}[:=]{_GAP}",  # name: X, value: …
        rf"(?P<comma>{_QUOTE},{_GAP})(?={_QUOTE})",  # setenv("NAME", "…")
        rf"(?P<verb>{_QUOTE}?(?: for [\w.-]{{1,30}}+)?(?: (?:is|was)(?: now)?)?: )",
    )
)
# The value may also be in the next line of YAML, in an XML element, or in a table's next cell.
_BESIDE = rf":{_GAP}(?:[|>]-?)?\r?\n[ \t]{{1,40}}|>|{_QUOTE}?{_GAP}\|{_GAP}"
_SCHEME = rf"{_QUOTE}?(?:bearer|basic|token|bot|apikey) |[bru](?=[\"'])"
# A value ends where the next setting of a query string or a connection string begins.
_VALUE = rf"""(?P<quote>{_QUOTE})?(?P<value>(?:(?![?&;,][\w.-]{{2,40}}+[=:]|</)[^\s"'`\\]){{6,80}}+)"""
_LABELLED = (
    rf"(?ai){_NOUN}(?:(?P<assigns>{_ASSIGNS})|(?P<beside>{_BESIDE})|[ \t]{{1,40}})"
    rf"(?:{_SCHEME})?(?!\w{{3,40}}+=[^\s=]|value\W){_VALUE}"
)
_IN_A_COMMAND = (
    r"\b(?:curl [^\n]{0,200}?(?<= )(?:-u ?|--user[ =])[\"']?[^\s:]{0,100}+:"
    r"|(?:mysql|mysqldump|mariadb) [^\n]{0,200}?(?<= )-p|(?:sshpass|docker login) [^\n]{0,200}?(?<= )-p ?)"
    + _VALUE
)

_NAME_LENGTH = 40
_MOST_SIGNS = 3
_IN_A_NAME = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
# Most keys are no credentials, so "key" counts only after one of these words, in a variable or in a URL.
_SECRET_KEYS = (
    *("api", "access", "secret", "private", "auth", "app", "account", "admin", "client", "consumer", "hmac"),
    *("encryption", "signing", "master", "licence", "license", "subscription", "service", "role", "shared"),
)
# A key or a token with one of these words before it opens nothing.
_OPEN = (
    *("pub", "public", "publickey", "publishable", "page", "next", "continuation", "pagination", "resume"),
    *("idempotency", "cache", "gpg", "pgp", "primary", "foreign", "partition", "sort", "site"),
)
# These say where a secret is kept: a variable, a path, a URL, an ARN or a file. A hash or address is public.
_REFERENCE = (
    r"\$(?:env:)?[A-Z_][A-Z0-9_]+(?:$|[/.:&])|\$\w{1,9}\$|/[a-z_.-]+/|[~.]{1,2}/|[\w+]+://|arn:|sha\d+[:-]"
    r"|projects/|[\w.]+@\w+\.[a-z]+$|0x[0-9A-Fa-f]{40}$|.*\.(?:json|ya?ml|txt|pem|key|env|md|py|[jt]s)(?::\d+)?$"
)
# This is a call, a subscript or an attribute.
_CODE = r"[\w.]+[(\[](?:.*[()\[\],;])?|\w+(?:\.[A-Za-z_]++\d*+[A-Za-z_]*+)+\W*"
# Only the syntax tells a PIN or a few joined words from an ordinary number or name.
_PLAIN_PASSWORD = r"(?i)\d{6,}|(?!.*(?:pass|secret))[a-z][a-z0-9-]{11,}"


def _is_credential(found: re.Match[str], *, password: bool, literal: bool) -> bool:
    """`literal` is whether the syntax shows that the value is no prose."""
    value = found["value"].rstrip(".,;:?)]}|")
    # This is a row of labels, each of which is judged with its own value.
    if sum(map(value.count, "=:>|\uff1a")) > _MOST_SIGNS:
        return False
    plausible = looks_generated(value) or (
        password and (looks_chosen(value) or (literal and re.fullmatch(_PLAIN_PASSWORD, value)))
    )
    if not plausible or is_placeholder(value) or re.match(_REFERENCE, value):
        return False
    return bool(found["quote"] in ("'", '"', '\\"') or not re.fullmatch(_CODE, found["value"]))


def _kind(found: re.Match[str]) -> str | None:
    """What a label says that its value is, if the value looks like one."""
    noun = found["noun"].lower()
    before = found.string[max(0, found.start() - _NAME_LENGTH) : found.start()]
    outside = before.rstrip(_IN_A_NAME)
    name = before[len(outside) :] + found["noun"]
    is_flag, is_variable = name.startswith("--"), name.isupper()
    last_word = before.lower().rstrip("-_. ")

    if noun in ("key", "token") and last_word.endswith(_OPEN):
        return None
    in_settings = before.endswith(("?", "&", ";"))
    is_named = last_word.endswith(_SECRET_KEYS) or (is_variable and name.endswith("_KEY")) or in_settings
    if noun == "key" and not is_named:
        return None
    if found["comma"] and not outside.endswith(("'", '"')):
        return None
    assigned = bool(found["assigns"]) or is_flag
    # With only a space between them, a label and a value may be neighbours by chance.
    if not (assigned or found["beside"] or is_variable or noun in ("password", "bearer")):
        return None
    is_password = noun.startswith("p")
    is_setting = found["assigns"] == "=" and (is_flag or is_variable or in_settings)
    literal = is_password and not found["verb"] and (is_setting or found["quote"] in ("'", '"'))
    if _is_credential(found, password=assigned and (is_password or noun == "secret"), literal=literal):
        return "a labelled password" if is_password else "a labelled credential"
    return None


def label_starts(data: bytes) -> Iterator[int]:
    """Where a label or an option may start. Trying the patterns only there is many times quicker."""
    lowered = data.lower()
    for hint in filter(lowered.__contains__, HINTS):
        at = -1
        while (at := lowered.find(hint, at + 1)) >= 0:
            if not re.compile(_PROSE).match(lowered, at + len(hint)):
                yield at


def labelled_secret(text: str) -> str | None:
    """The kind of the first credential that has a label beside it."""
    for start in label_starts(text.encode("ascii", "replace")):
        if (labelled := re.compile(_LABELLED).match(text, start)) and (kind := _kind(labelled)):
            return kind
    for found in re.finditer(_IN_A_COMMAND, text) if " -" in text else ():
        if _is_credential(found, password=True, literal=True):
            return "a password in a command"
    return None
