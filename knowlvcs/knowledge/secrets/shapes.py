"""Secrets that are known by their own shape, such as a provider's prefix. Mere length is no evidence."""

import re

from knowlvcs.knowledge.secrets.values import is_placeholder

_START = r"(?<![A-Za-z0-9])"
_URL_PASSWORD = (
    # A drive letter or an IPv6 address is no user, a port is no password, and an image's digest is no host.
    r"://(?![A-Za-z]:/|\[)[^\s/:@]{0,200}+:(?!\d{1,5}[?#,/]|(?i:\$?\w{0,20}port)/)"
    r"((?:[^\s@\":]|:(?!//)){1,500}+)@(?!sha256:)[\w\[]"
)
_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)*+((?:(?!-----).){0,300})"
_SLACK_TOKEN = r"(?:[0-9]{1,15}-){1,3}([A-Za-z0-9-]{10,200})"

# Each row says what the secret is, gives text that it must contain, and gives its pattern. The
# pattern's one group is the part that a placeholder would replace.
_SHAPES = (
    ("a private key", "-----", _PRIVATE_KEY),
    ("a URL with a password", "://", _URL_PASSWORD),
    ("an AWS access key", "IA", _START + r"A[KS]IA([A-Z0-9]{16})(?![A-Za-z0-9])"),
    ("a Google API key", "AI", _START + r"AIza([\w-]{35})"),
    ("a JSON web token", ".eyJ", r"(?<![\w-])eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.([\w-]{16,200})"),
    ("a SendGrid key", "SG", _START + r"SG\.([\w-]{22}\.[\w-]{43})"),
    *(("a GitHub token", f"gh{use}_", _START + rf"gh{use}_([A-Za-z0-9]{{30,200}})") for use in "pousr"),
    ("a GitHub token", "github_", r"github_pat_([A-Za-z0-9]{22}_?\w{20,200})"),
    ("a Stripe key", "k_live_", _START + r"[sr]k_live_([A-Za-z0-9]{16,200})"),
    ("an npm token", "npm_", _START + r"npm_([A-Za-z0-9]{36,200})"),
    ("a Hugging Face token", "hf_", _START + r"hf_([A-Za-z0-9]{34})(?!\w)"),
    ("a GitLab token", "glpat-", _START + r"glpat-([\w-]{20,200})"),
    ("a PyPI token", "pypi-", r"pypi-AgE(?=[\w-]{40})(?:IcHlwaS5vcmc)?([\w-]{1,200})"),
    *(("a Slack token", f"xox{use}-", f"{_START}xox{use}-{_SLACK_TOKEN}") for use in "abeprs"),
    ("a Slack webhook", "slack.com/", r"hooks\.slack\.com/services/T\w{6,20}/B\w{6,20}/(\w{20,200})"),
    ("an API key", "sk-", _START + r"sk-([A-Za-z0-9]{20,200})"),
    ("an API key", "sk-", _START + r"sk-(?:ant|proj|svcacct|admin|or)-(?=[\w-]{0,99}[A-Z0-9])([\w-]{24,200})"),
)  # fmt: skip
HINTS = frozenset(hint for _, hint, _ in _SHAPES)


def shaped_secret(text: str) -> str | None:
    """The kind of the first secret that is no placeholder."""
    for kind, hint, shape in _SHAPES:
        if hint in text and not all(is_placeholder(found[1]) for found in re.finditer(shape, text)):
            return kind
    return None
