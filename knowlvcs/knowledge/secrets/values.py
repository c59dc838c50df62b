"""Judging a text that stands where a secret would: a placeholder, a generated value, or a chosen password."""

import re

# These stand for a whole secret: a template's slot, a variable, a row of stars, or the credential's name.
_STAND_IN = (
    r"(?:[<{\[]|[$%][{(]).*|\$\w+|%\w+%|%[sv]|[A-Z0-9_]+_(?:PASS|PASSWORD|PWD|SECRET|TOKEN|KEY)"
    r"|(?i:[x*]+|(?:(?:my|the|some|db|user|app|new|old)[-_]?)?(?:pass(?:word|wd|phrase)?|pwd|secret|token|key))"
    # The keys in AWS's documentation look real up to their last letters.
    r"|\S+[^\W_]EXAMPLE(?:KEY)?"
)
_FILLER = (
    r"(?i)x{4,}|0{8,}|\*{3,}|\.{3,}|[…•]+|your|example|sample|placeholder|redacted|dummy"
    r"|(?:change|replace)[-_]?(?:me|this|with)|(?<![a-z])(?:here|todo)(?![a-z])"
)
# Dates and the names of algorithms, types and form fields mix letters with digits, as passwords do.
_TECHNICAL = (
    r"(?i)argon2|pbkdf2|sha\d+|md5|aes\d+|rsa\d+|(?:ed|x)(?:25519|448)|x509|pkcs\d+|base\d\d|utf\d+|oauth\d|fido2"
    r"|(?:int|float)\d+|1password|password\d(?!\d)|k8s|\d(?:char|digit|bit|byte|day)"
    r"|\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)?"
)
# A seam is a place where one word of a name would end and the next begin.
_SEAM = r"[0-9](?=[A-Za-z])|[A-Za-z](?=[0-9])|[a-z](?=[A-Z])|[A-Z](?=[A-Z][a-z])"
_UNIFORM = r"(?=.*[0-9])(?=.*[A-Fa-f])[0-9A-Fa-f]+|[a-z]{20,}|[A-Z]{20,}|[0-9]{20,}"
_SYMBOLS = "!@#$%^&*+"


def _is_scrambled(run: str) -> bool:
    """Whether it is too choppy, or too long and uniform, to be made of words."""
    if re.fullmatch(_UNIFORM, run):
        return True
    run = re.sub(_TECHNICAL, "-", run)
    seams = len(re.findall(_SEAM, run))
    return seams >= 3 and (5 * seams >= len(run) or len(re.findall("[0-9][A-Za-z]", run)) >= 2)


def looks_generated(value: str) -> bool:
    """Whether it holds something that a random generator made, and that is long enough to be a key."""
    return any(len(run) >= 12 and _is_scrambled(run) for run in value.split())


def looks_chosen(value: str) -> bool:
    """Whether it mixes letters with digits or symbols, as a password that a person thought of does."""
    runs = re.findall(f"[A-Za-z0-9{_SYMBOLS}]{{6,}}", re.sub(_TECHNICAL, "-", value))
    return any(re.search("[A-Za-z]", run) and re.search(f"[0-9]|.[{_SYMBOLS}][A-Za-z]", run) for run in runs)


def is_placeholder(value: str) -> bool:
    """A word such as "example" does not excuse a value that also holds something generated."""
    if re.fullmatch(_STAND_IN, value, re.DOTALL):
        return True
    rest, fillers = re.subn(_FILLER, "-", value)
    return bool(fillers) and not looks_generated(rest)
