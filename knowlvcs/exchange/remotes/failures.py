"""The ways in which talking to a host fails, and telling them apart by what git, ssh or dulwich said."""

import re
from urllib.parse import quote

from knowlvcs.errors import RemoteError
from knowlvcs.exchange.remotes.urls import GitUrl, redacted

_MAX_QUOTED = 600
_HTTP = r"(?:returned error:|HTTP|http resp|response|HTTP code) "
_LOGIN_HINT = "Check what git's credential helper holds for this host; `git ls-remote URL` uses the same."


class LoginError(RemoteError):
    """The host did not accept the user, or the user's ssh did not accept the host."""


class MissingRepositoryError(RemoteError):
    """The host has no repository there, or none that it will show to this user."""


class RejectedError(RemoteError):
    """The host refused a push."""


class BrokenTransferError(RemoteError):
    """The host hung up, or answered in a way that git's protocol does not allow."""


class Failures:
    """Makes the errors about one remote, and keeps the logins in its addresses out of them."""

    def __init__(self, url: str, timeout: int) -> None:
        self.shown = redacted(url)
        self.timeout = timeout
        self._secrets: set[str] = set()

    def hide_login(self, url: GitUrl) -> None:
        # Over HTTP, a user's name with no password is often a token.
        if url.scheme in ("http", "https") and (secret := url.password or url.user):
            self._secrets |= {secret, quote(secret, safe="")}

    def quoted(self, said: str) -> str:
        """A host's or a program's words, as one short printable line."""
        text = re.sub(r"://[^/\s]*@", "://***@", said)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        lines = (" ".join(line.split()) for line in text.splitlines())
        text = "".join(c if c.isprintable() else "?" for c in " / ".join(filter(None, lines)))
        return text.rstrip(".") if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "…"

    def _because(self, said: str) -> str:
        return f": {text}." if (text := self.quoted(said)) else "."

    def login(self, said: str, hint: str = _LOGIN_HINT) -> LoginError:
        return LoginError(f"The login to {self.shown} failed{self._because(said)}", hint)

    def missing(self, said: str) -> MissingRepositoryError:
        return MissingRepositoryError(
            f"There is no git repository at {self.shown}{self._because(said)}",
            "Check the address. Some hosts say this of a repository that you may not read.",
        )

    def silent(self) -> RemoteError:
        return RemoteError(
            f"The connection to {self.shown} timed out.",
            f"Check the network, or allow more than {self.timeout} s with `git config knowl.timeout SECONDS`.",
        )

    def rejected(self, said: str, hint: str = "") -> RejectedError:
        usual = "Check that you may push there. If it allows only branches, add the remote with --ref BRANCH."
        return RejectedError(f"{self.shown} rejected the push{self._because(said)}", hint or usual)

    def unreachable(self, said: str, hint: str = "Check the address and the network.") -> RemoteError:
        return RemoteError(f"{self.shown} could not be reached{self._because(said)}", hint)

    def unsafe_redirect(self) -> RemoteError:
        return self.unreachable("it redirects to a place that is not safe or is not git's")

    def broken(self, said: str) -> BrokenTransferError:
        return BrokenTransferError(
            f"The transfer with {self.shown} broke off{self._because(said)}", "Nothing was lost. Try again."
        )

    def sha256(self) -> RemoteError:
        return RemoteError(
            f"{self.shown} is a SHA-256 repository, which knowl cannot use.",
            "Keep the memory in a SHA-1 repository.",
        )

    def explain(self, said: str, *, pushing: bool) -> RemoteError:
        """Choose the error for a failed transfer. Git and ssh give the cause in words alone."""
        # A word in an address or a path is no clue to the cause.
        words = re.sub(r"\S*/\S*/\S*", "", said)

        def says(pattern: str) -> bool:
            return bool(re.search(pattern, words, re.IGNORECASE))

        if says(_HTTP + "413|exceeds maximum"):
            return self.rejected(
                said, "The push is too large. Have the host's limit raised, or try over ssh."
            )
        if says(r"unable to read [0-9a-f]{40}|bad tree object"):
            return self.broken(said)
        if says(r"\[remote rejected\]"):
            return self.rejected(said)
        if says("timed out|too slow|timeout was reached|" + _HTTP + "(408|504)"):
            return self.silent()
        if says("hash algorithm|mismatched algorithms"):
            return self.sha256()
        if says("host key verification failed"):
            return self.login(said, "Connect once with ssh, to check the host's key and accept it.")
        if says(r"permission denied \(|too many authentication"):
            return self.login(said, "Check that ssh can log in there, with a key or an agent.")
        if says("could not read (username|password)"):
            return self.login("the host wants a password, and none was given")
        if says("authentication failed|no valid credentials|" + _HTTP + "401"):
            return self.login(said)
        if says("no valid proxy credentials|" + _HTTP + "407"):
            return self.login(said, "The proxy wants a login: put it in the proxy's URL.")
        if says(_HTTP + "429"):
            return self.unreachable(said, "The host is limiting requests. Wait, and try again.")
        if says("protocol .?http.? (is )?(not supported|disabled)|unable to update url base"):
            return self.unsafe_redirect()
        if says("is this a git repository"):
            return self.missing("what answers there is not a git server")
        if says("not appear to be a git repo|(repository|project).*(not found|not be found|not exist)"):
            return self.missing(said)
        if says(_HTTP + "(404|410)"):
            return self.missing(said)
        if says(
            "denied|not allowed|read.only|forbidden|unauthori[sz]ed|dubious ownership|" + _HTTP + r"4\d\d"
        ):
            return self.rejected(said) if pushing else self.login(said, "Ask for access to it.")
        if says("cannot (run|spawn)|: (command )?not found"):
            return self.unreachable(said, "Install the program that it needs.")
        if says("unable to access|could not resolve|connect to host|kex_exchange|max retries exceeded"):
            return self.unreachable(said)
        return self.broken(said)
