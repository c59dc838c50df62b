"""The ways in which talking to a host fails, and telling them apart by what git, ssh or dulwich said."""

import re

from knowlvcs.errors import RemoteError
from knowlvcs.exchange.remotes.urls import redacted
from knowlvcs.hints import Message, Option

_MAX_QUOTED = 600


class RejectedError(RemoteError):
    """The host refused a push."""


class BrokenTransferError(RemoteError):
    """The host hung up, or answered in a way that git's protocol does not allow."""


_REJECTED = Message("Check your access. If it allows only branches, use a ", Option("ref"), " that is one.")
# Each kind of failure, with the class and the words of its error.
_KINDS = {
    "login": (RemoteError, "The login to {url} failed", "Check your access: `git ls-remote URL` logs in the same way."),
    "host key": (RemoteError, "The login to {url} failed", "Connect once with ssh, to check the host's key and accept it."),
    "password": (RemoteError, "The login to {url} failed, as it wants a password", "Set up a git credential helper."),
    "proxy": (RemoteError, "The login to {url} failed", "The proxy wants a login: put it in the proxy's URL."),
    "missing": (RemoteError, "There is no git repository at {url}", "Check the address, and that you may read it."),
    "web page": (RemoteError, "What answers at {url} is not a git server", "Check the address."),
    "silent": (RemoteError, "The connection to {url} timed out", "Check the network, or raise git's knowl.timeout."),
    "unreachable": (RemoteError, "{url} could not be reached", "Check the address and the network."),
    "busy": (RemoteError, "{url} is limiting requests", "Wait a while, and try again."),
    "redirect": (RemoteError, "{url} redirects to a place that is not safe or is not git's", "Check the address."),
    "sha256": (RemoteError, "{url} is a SHA-256 repository", "Keep the memory in a SHA-1 repository."),
    "large file": (RemoteError, "{url} holds a file of over 32 MiB", "Check that its ref names the memory."),
    "too large": (RejectedError, "{url} rejected the push", "It is too large. Have the host's limit raised, or use ssh."),
    "rejected": (RejectedError, "{url} rejected the push", _REJECTED),
    "broken": (BrokenTransferError, "The transfer with {url} broke off", "Nothing was lost. Try again."),
}  # fmt: skip
_HTTP = r"(returned error:|HTTP|http resp|response|HTTP code) "
# Git and ssh give a cause in words alone. The first pattern that matches names the kind.
_SIGNS = (
    ("too large", f"{_HTTP}413|exceeds maximum"),
    ("broken", "unable to read [0-9a-f]{40}|bad tree object"),
    ("rejected", r"\[remote rejected\]"),
    ("silent", f"timed out|too slow|timeout was reached|{_HTTP}(408|504)"),
    ("sha256", "hash algorithm|mismatched algorithms"),
    ("large file", "attempting to allocate"),
    ("host key", "host key verification failed"),
    ("password", "could not read (username|password)"),
    ("login", rf"permission denied \(|authentication fail|no valid credentials|{_HTTP}401"),
    ("proxy", f"no valid proxy credentials|{_HTTP}407"),
    ("busy", f"{_HTTP}429"),
    (
        "redirect",
        "protocol .?http.? (is )?(not supported|disabled)|supported URL scheme|unable to update url base",
    ),
    ("web page", "is this a git repository"),
    (
        "missing",
        "not appear to be a git repo|cannot find repo|(repository|project).*not (found|be found|exist)",
    ),
    ("missing", f"{_HTTP}(404|410)"),
    ("denied", rf"denied|not allowed|read.only|forbidden|unauthori[sz]ed|dubious ownership|{_HTTP}4\d\d"),
    ("unreachable", "unable to access|could not resolve|connect to host|kex_exchange|max retries|cannot run"),
)


class Failures:
    """Makes the errors about one remote. Nothing in `secrets` gets into them."""

    def __init__(self, url: str) -> None:
        self.shown = redacted(url)
        self.secrets: list[str] = []

    def quoted(self, said: str) -> str:
        """A host's or a program's words, as one short printable line."""
        text = re.sub(r"://[^/\s]*@", "://***@", said)
        for secret in self.secrets:
            text = text.replace(secret, "***")
        lines = (" ".join(line.split()) for line in text.splitlines())
        text = "".join(c if c.isprintable() else "?" for c in " / ".join(filter(None, lines)))
        return text.rstrip(".") if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "…"

    def error(self, kind: str, said: str = "") -> RemoteError:
        error, cause, hint = _KINDS[kind]
        return error(cause.format(url=self.shown) + (f": {self.quoted(said)}." if said else "."), hint)

    def explain(self, said: str, *, pushing: bool) -> RemoteError:
        words = re.sub(r"\S*/\S*/\S*", "", said)  # A word in an address or a path is no clue to the cause.
        kind = next((kind for kind, sign in _SIGNS if re.search(sign, words, re.IGNORECASE)), "broken")
        return self.error(("rejected" if pushing else "login") if kind == "denied" else kind, said)
