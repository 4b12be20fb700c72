"""A root in a dataset repository on the Hugging Face Hub, where every change is a commit."""

import itertools
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from spectrove.errors import InputError, MissingError, StorageError
from spectrove.io.addresses import StorageOptions, checked_key, public_url
from spectrove.io.base import in_parallel
from spectrove.io.remote import RemoteRoot, Sink

T = TypeVar("T")
Uploads = dict[str, Callable[[], bytes]]
"""By key, a function that gives each file's content."""

_ADDRESS = re.compile(r"hf://datasets/([\w.-]+/[\w.-]+)(?:@(refs/\w+/\w+|[^/]+))?(?:/(.*))?")
_TIMEOUT_SECONDS = 60
_MOST_COLLISIONS = 10


class NoRepositoryError(StorageError):
    """The Hub doesn't tell a missing repository from one that is hidden from the caller."""


class HubRoot(RemoteRoot):
    makes_commits = True
    FILES_A_COMMIT = 99
    """The Hub asks for fewer than 100."""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        if not (parts := _ADDRESS.fullmatch(url.rstrip("/"))):
            raise InputError(f"{public_url(url)} names no repository. Use hf://datasets/USER/NAME.")
        self.repository, self.revision = parts[1], unquote(parts[2] or "main")
        self._top = url[len("hf://") : max(parts.end(1), parts.end(2))]
        super().__init__(url, storage_options)

    @property
    def _api(self) -> Any:
        return hub.HfApi(endpoint=self.fs.endpoint, token=self.fs.token)

    def _in_repository(self, path: str) -> str:
        return path.removeprefix(self._top).lstrip("/")

    def _request(self, key: str, call: Callable[[str], T]) -> T:
        def in_known_repository(path: str) -> T:
            try:
                return call(path)
            except (RepositoryNotFoundError, FileNotFoundError) as error:
                causes = {type(error), type(error.__cause__)}
                if RepositoryNotFoundError not in causes or GatedRepoError in causes:
                    raise
            raise NoRepositoryError(
                f"The repository {self.repository} does not exist, or is private. Check its "
                "name, and your token: hf auth login"
            )

        return super()._request(key, in_known_repository)

    def _download(self, path: str, sink: Sink, start: int, stop: int | None) -> None:
        """One request. `HfFileSystem` would first list the folder, and then read ahead."""
        address = f"{self.fs.endpoint}/datasets/{self.repository}/resolve"
        address += f"/{quote(self.revision, safe='')}/{quote(self._in_repository(path))}"
        headers = build_hf_headers(token=self.fs.token)
        if stop is not None:
            headers |= {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        response = hub.get_session().get(address, headers=headers, timeout=_TIMEOUT_SECONDS)
        hf_raise_for_status(response)
        sink(response.content)

    def exists(self, key: str) -> bool:
        with suppress(MissingError):
            self.read(key, 0, 1)
            return True
        return False

    def _info(self) -> Any:
        options: Any = {"revision": self.revision, "expand": ["sha", "private", "gated"]}
        return self._request("", lambda _: self._api.dataset_info(self.repository, **options))

    def head(self) -> str:
        """The latest commit."""
        return str(self._info().sha)

    def _path_parts(self) -> list[str]:
        """Whoever can read a repository can read all its folders and revisions."""
        return ["hf", "datasets", *self.repository.lower().split("/")]

    def is_public(self) -> bool:
        """A repository that admits anyone who asks counts as public."""
        info = self._info()
        return not info.private and info.gated != "manual"

    def make(self, *, public: bool = False) -> bool:
        with suppress(NoRepositoryError):
            self.head()
            return False
        options = {"repo_type": "dataset", "private": not public, "exist_ok": True}
        self._request("", lambda _: self._api.create_repo(self.repository, **options))
        return True

    def commit(
        self,
        message: str,
        files: Mapping[str, bytes | Path],
        removed: Collection[str] = (),
        parent: str | None = None,
    ) -> bool:
        """Remove and add files at once. False if `parent` is no longer the latest commit.

        A key in `removed` that ends in a slash is a folder.
        """

        def place(key: str) -> str:
            return self._in_repository(f"{self._base}/{checked_key(key)}")

        def send(_: str) -> None:
            operations: list[Any] = [hub.CommitOperationDelete(place(key)) for key in removed]
            operations += [hub.CommitOperationAdd(place(key), file) for key, file in files.items()]
            self._api.create_commit(
                self.repository,
                operations,
                commit_message=message,
                repo_type="dataset",
                revision=self.revision,
                parent_commit=parent,
            )

        for _ in range(_MOST_COLLISIONS):
            with suppress(FileExistsError):  # Someone else has just committed.
                self._request("", send)
                return True
            if parent:
                return False
        raise StorageError(f"Others keep committing to {self.url}. Try again later.")

    def write(self, key: str, data: bytes) -> None:
        self.commit(f"Write {key}", {key: data})

    def _upload(self, key: str, file: Path) -> None:
        self.commit(f"Write {key}", {key: file})

    def create(self, key: str, data: bytes) -> bool:
        sent = False
        while True:
            parent = self.head()
            if (found := self.read_if_present(key)) is not None:
                # An earlier attempt may have succeeded, with only its reply lost.
                return sent and found == data
            if self.commit(f"Create {key}", {key: data}, parent=parent):
                return True
            sent = True

    @contextmanager
    def on_disk(self, files: Uploads) -> Iterator[dict[str, Path]]:
        """Temporary files for a commit, by key, so that they need not all fit in memory."""
        with tempfile.TemporaryDirectory() as folder:
            paths = {key: Path(folder, str(number)) for number, key in enumerate(files)}
            in_parallel(lambda key: paths[key].write_bytes(files[key]()), list(files), self)
            yield paths

    def by_commit(self, files: Mapping[str, T]) -> list[dict[str, T]]:
        """`files` in order, in groups that each fit a commit."""
        items, size = list(files.items()), self.FILES_A_COMMIT
        return [dict(items[start : start + size]) for start in range(0, len(items), size)]

    def copy(self, targets: Mapping[str, str]) -> None:
        for group in self.by_commit(targets):
            self._commit_copies(group)

    def move(self, source: str, target: str) -> None:
        self._commit_copies({source: target}, [source])

    def _commit_copies(self, targets: Mapping[str, str], removed: Collection[str] = ()) -> None:
        """One commit, on top of one that still has the sources."""
        first, parent = next(iter(targets)), self.head()
        with self.on_disk({targets[key]: partial(self.read, key) for key in targets}) as files:
            while not self.commit(f"Write {targets[first]}", files, removed, parent):
                parent = self.head()
                self.read(first, 0, 1)

    def remove_files(self, keys: Sequence[str]) -> None:
        # The Hub refuses a whole commit if one of the files that it deletes is missing.
        while present := list(itertools.compress(keys, in_parallel(self.exists, keys, self))):
            with suppress(MissingError):
                self.commit(f"Remove {present[0]}", {}, present)
                return

    def remove(self, key: str) -> None:
        if keys := self.keys(key):
            with suppress(MissingError):
                self.commit(f"Remove {key}", {}, [key if keys == [key] else f"{key}/"])
