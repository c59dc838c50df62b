"""Whether what goes to a remote is encrypted. What the remote says can turn that on, and never off."""

from blake3 import blake3

from knowlvcs.errors import RemoteError
from knowlvcs.exchange.trust.encryption import decrypted, encrypt_into, is_encrypted
from knowlvcs.spool import Spool, Spooled
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import ENCRYPT
from knowlvcs.store.settings.team_file import TEAM_FILE
from knowlvcs.store.trust.notes import note_encrypted, was_encrypted
from knowlvcs.store.trust.policy import policy_of


class Secrecy:
    def __init__(self, project: Project) -> None:
        self._folder, self.policy = project.folder, policy_of(project.team)

    @property
    def is_on(self) -> bool:
        """While the settings are silent, it stays as it was. A teammate's change may be waiting for its review."""
        return was_encrypted(self._folder) if self.policy.encrypt is None else self.policy.encrypt

    def is_due(self, *, remote_is_encrypted: bool) -> bool:
        return self.is_on or (remote_is_encrypted and self.policy.encrypt is None)

    def with_readers(self, erased: bytes) -> bytes:
        """The digest that ends an epoch when it changes, now for a change of members too."""
        if not self.policy.members:
            raise RemoteError(
                "This memory is encrypted, and there is no list of members here to encrypt it to.",
                f"Nothing was sent. Work in a checkout of the code that has {TEAM_FILE}, or set {ENCRYPT} to false.",
            )
        return blake3(erased + self.policy.digest).digest()

    def encrypted(self, pack: Spooled) -> Spooled:
        with Spool(self._folder) as out:
            encrypt_into(out, pack, self.policy)
            return out.contents()

    def opened(self, data: Spooled) -> Spooled:
        """A pack's own bytes tell whether it is encrypted, whatever its manifest lists."""
        if not is_encrypted(data):
            return data
        pack = decrypted(data, "The remote's memory", self._folder)
        note_encrypted(self._folder, self.policy.encrypt is not False)
        return pack
