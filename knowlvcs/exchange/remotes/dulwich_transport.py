"""Fetching and pushing with dulwich's stock HTTP and ssh clients, on a machine that has no git."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO

from dulwich.client import GitClient, default_urllib3_manager, get_transport_and_path
from dulwich.config import StackedConfig
from dulwich.errors import NotGitRepository, SendPackError
from dulwich.object_store import ObjectStoreGraphWalker
from dulwich.objects import ObjectID
from dulwich.pack import UnpackedObject
from dulwich.refs import Ref
from urllib3 import PoolManager, Retry

from knowlvcs.errors import KnowlError, RemoteError, UnseenHeadError
from knowlvcs.exchange.git_process import may_prompt
from knowlvcs.exchange.remotes.failures import Failures
from knowlvcs.exchange.remotes.git_layout import PEEK_SIZE, check_download
from knowlvcs.exchange.remotes.git_objects import BLOB, GitObjects, is_whole, read_objects
from knowlvcs.exchange.remotes.urls import parse_url
from knowlvcs.store.host import Host


class DulwichTransport:
    def __init__(self, host: Host, url: str, ref: str, failures: Failures) -> None:
        self._host, self._url, self._ref, self._failures = host, url, Ref(ref.encode()), failures

    def committer(self) -> bytes | None:
        config = StackedConfig.default()
        try:
            return b"%s <%s>" % (config.get("user", "name"), config.get("user", "email"))
        except KeyError:
            return None

    @contextmanager
    def _client(self, *, pushing: bool) -> Iterator[tuple[GitClient, bytes]]:
        failures, seconds = self._failures, self._failures.timeout
        if (target := parse_url(self._url)).scheme in ("file", "helper"):
            # dulwich could write to a local repository, but would pass over its hooks and settings.
            raise RemoteError("git could not be run.", "This remote needs it. Install it.")
        failures.hide_login(target)
        ssh = os.environ.get("GIT_SSH_COMMAND") or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
        ssh += f" -o ConnectTimeout={seconds} -o ServerAliveInterval={seconds} -o ServerAliveCountMax=1"
        ssh += "" if may_prompt() else " -o BatchMode=yes"
        try:
            pool = default_urllib3_manager(None, base_url=self._url, timeout=seconds)
            assert isinstance(pool, PoolManager)
            pool.connection_pool_kw["retries"] = Retry(connect=0, read=0, other=0, redirect=5)
            with pool:
                client, path = get_transport_and_path(
                    self._url, thin_packs=False, quiet=True, ssh_command=ssh, pool_manager=pool
                )
                yield client, path.encode()
        except (KnowlError, MemoryError):
            raise
        except NotGitRepository:
            raise failures.missing("") from None
        except Exception as error:  # dulwich meets a strange answer with errors of every kind.
            raise failures.explain(str(error), pushing=pushing) from None

    def _tip(self, client: GitClient, refs: Mapping[Ref, ObjectID | None]) -> str | None:
        """The ref's commit in the host's list of refs, which is the first thing that a host sends."""
        if self._url.startswith("https:") and not client.get_url("").startswith("https:"):
            raise self._failures.unsafe_redirect()
        if any(oid and len(oid) == 64 for oid in refs.values()):
            raise self._failures.sha256()
        tip = refs.get(self._ref)
        return tip.decode() if tip else None

    def fetch(self, outline: GitObjects) -> tuple[str | None, GitObjects, int]:
        received = BytesIO()

        def wants(refs: Mapping[Ref, ObjectID], depth: int | None = None) -> list[ObjectID]:
            return [] if (tip := self._tip(client, refs)) is None or tip in outline else [refs[self._ref]]

        def take(chunk: bytes) -> int:
            before, size = received.tell(), received.tell() + received.write(chunk)
            if before < PEEK_SIZE <= size or before >> 20 != size >> 20:
                check_download(bytes(received.getbuffer()[:PEEK_SIZE]), size)
                if self._host.progress and size >> 20:
                    self._host.progress("Downloading MiB", size >> 20, None)
            return len(chunk)

        # A new epoch has no parent, so only naming their folders stops its kept packs coming again.
        haves = [ObjectID(oid.encode()) for oid, (kind, _) in outline.items() if kind != BLOB]
        with self._client(pushing=False) as (client, path):
            walker = ObjectStoreGraphWalker(haves, get_parents=lambda _: [])
            result = client.fetch_pack(path, wants, walker, take, ref_prefix=[self._ref])
            if result.object_format not in (None, "sha1"):
                raise self._failures.sha256()
            tip = self._tip(client, result.refs)
        if tip is None or tip in outline:
            return tip, {}, 0
        if not is_whole(pack := received.getvalue()):
            raise self._failures.broken("what came fails its checksum")
        return tip, read_objects(pack), len(pack)

    def push(self, old: str | None, new: str, objects: GitObjects, outline: GitObjects) -> None:
        said = bytearray()

        def update(refs: dict[Ref, ObjectID]) -> dict[Ref, ObjectID]:
            # dulwich would overwrite whatever is there. The host holds it to the value that was listed.
            if self._tip(client, refs) != old:
                raise UnseenHeadError
            return {self._ref: ObjectID(new.encode())}

        def records(*_: object, **__: object) -> tuple[int, Iterator[UnpackedObject]]:
            return len(objects), (
                UnpackedObject(kind, decomp_chunks=[data]) for kind, data in objects.values()
            )

        def listen(text: bytes) -> None:
            said.extend(text[: max(0, PEEK_SIZE - len(said))])

        with self._client(pushing=True) as (client, path):
            try:
                statuses = client.send_pack(path, update, records, listen).ref_status or {}
                reason = statuses.get(self._ref, "it did not confirm the push")
            except SendPackError as error:
                reason = str(error)
        if reason is not None:
            raise self._failures.rejected(f"{reason}\n{said.decode(errors='replace')}")
