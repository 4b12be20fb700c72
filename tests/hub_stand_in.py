"""As much of the Hugging Face Hub as the real `huggingface_hub` and `datasets` clients need."""

import base64
import hashlib
import json
import re
import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml
from servers import Reply, Server, file_reply

TOKEN = "hf_secret_of_the_tests"
_REPOSITORY = r"(?P<name>[\w.-]+/[\w.-]+?)"


@dataclass
class Repository:
    folder: Path
    private: bool = False
    commits: list = field(default_factory=list)
    """The paths that each commit touched."""
    drops: object = None
    """A path that commits leave out without a word."""

    @property
    def sha(self):
        return hashlib.sha1(f"{self.folder} {len(self.commits)}".encode()).hexdigest()

    def entry(self, path):
        name = path.relative_to(self.folder).as_posix()
        if path.is_dir():
            return {"type": "directory", "path": name, "oid": self.sha, "size": 0}
        return {"type": "file", "path": name, "oid": _blob_id(path), "size": path.stat().st_size}


def _blob_id(path):
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _json(document, status=200):
    return Reply(status, json.dumps(document).encode(), {"Content-Type": "application/json"})


def _error(status, code):
    reply = _json({"error": code}, status)
    reply.headers["X-Error-Code"] = code
    return reply


class Hub(Server):
    """Dataset repositories with one branch. Writing, and reading private ones, needs `TOKEN`."""

    def __init__(self, folder):
        self.folder, self.repositories = Path(folder), {}
        self._lock = threading.RLock()
        (self.folder / "lfs").mkdir(parents=True)
        super().__init__()

    def repository(self, name, private=False):
        folder = self.folder / "datasets" / name
        folder.mkdir(parents=True)
        (folder / ".gitattributes").write_text("*.parquet filter=lfs diff=lfs merge=lfs -text\n")
        self.repositories[name] = Repository(folder, private)
        return self.repositories[name]

    def reply(self, request):
        api = f"/api/datasets/{_REPOSITORY}"
        routes = (
            (r"/api/repos/create", self._create, True),
            (r"/api/validate-yaml", self._validate, False),
            (r"/lfs/(?P<oid>\w+)", self._upload, False),
            (rf"/datasets/{_REPOSITORY}\.git/info/lfs/objects/batch", self._lfs_batch, True),
            (rf"/datasets/{_REPOSITORY}/resolve/\w+/(?P<path>.+)", self._download, False),
            (rf"{api}/tree/\w+/?(?P<path>.*)", self._tree, False),
            (rf"{api}/paths-info/\w+", self._paths, False),
            (rf"{api}/preupload/\w+", self._preupload, True),
            (rf"{api}/commit/\w+", self._commit, True),
            (rf"{api}(/revision/\w+)?", self._info, False),
        )
        known = request.headers["Authorization"] == f"Bearer {TOKEN}"
        for pattern, answer, writes in routes:
            if match := re.fullmatch(pattern, request.path):
                arguments = match.groupdict()
                if name := arguments.pop("name", None):
                    found = arguments["repository"] = self.repositories.get(name)
                    if not found or (found.private and not known):
                        return _error(404 if known else 401, "RepoNotFound")
                if writes and not known:
                    return _json({"error": "Invalid credentials in Authorization header"}, 401)
                with self._lock:
                    return answer(request, **arguments)
        return Reply(404)

    def _create(self, request):
        asked = json.loads(request.body)
        name = f"{asked['organization']}/{asked['name']}"
        created = name not in self.repositories
        if created:
            self.repository(name, asked.get("private") or asked.get("visibility") == "private")
        return _json({"url": f"{self.url}/datasets/{name}"}, 200 if created else 409)

    def _validate(self, request):
        _front_matter(json.loads(request.body)["content"])
        return _json({})

    def _info(self, request, repository):
        files = sorted(path for path in repository.folder.rglob("*") if path.is_file())
        card = repository.folder / "README.md"
        return _json(
            {
                "id": "/".join(repository.folder.parts[-2:]),
                "sha": repository.sha,
                "private": repository.private,
                "gated": False,
                "cardData": _front_matter(card.read_text()) if card.exists() else None,
                "siblings": [{"rfilename": repository.entry(each)["path"]} for each in files],
            }
        )

    def _download(self, request, repository, path):
        file = repository.folder / path
        if not file.is_file():
            return _error(404, "EntryNotFound")
        headers = {"X-Repo-Commit": repository.sha, "ETag": f'"{_blob_id(file)}"'}
        return file_reply(file, request, headers)

    def _tree(self, request, repository, path):
        folder = repository.folder / unquote(path)
        if not folder.is_dir():
            return _error(404, "EntryNotFound")
        deep = "recursive=true" in urlsplit(request.target).query.lower()
        return _json([repository.entry(each) for each in folder.glob("**/*" if deep else "*")])

    def _paths(self, request, repository):
        text = request.body.decode()
        names = (json.loads(text) if text.startswith("{") else parse_qs(text))["paths"]
        paths = [repository.folder / name for name in names]
        return _json([repository.entry(each) for each in paths if each.exists()])

    def _preupload(self, request, repository):
        def mode(file):
            is_lfs, path = (
                b"\0" in base64.b64decode(file["sample"]),
                repository.folder / file["path"],
            )
            answer = {"path": file["path"], "uploadMode": "lfs" if is_lfs else "regular"}
            if path.is_file():  # By this the client leaves out a file that has not changed.
                lfs_id = hashlib.sha256(path.read_bytes()).hexdigest()
                answer["oid"] = lfs_id if is_lfs else _blob_id(path)
            return answer | {"shouldIgnore": False}

        return _json({"files": list(map(mode, json.loads(request.body)["files"]))})

    def _lfs_batch(self, request, repository):
        objects = json.loads(request.body)["objects"]
        for each in objects:
            if not (self.folder / "lfs" / each["oid"]).exists():
                each["actions"] = {"upload": {"href": f"{self.url}/lfs/{each['oid']}"}}
        return _json({"transfer": "basic", "objects": objects})

    def _upload(self, request, oid):
        if hashlib.sha256(request.body).hexdigest() != oid:
            return Reply(400)
        (self.folder / "lfs" / oid).write_bytes(request.body)
        return Reply(200)

    def _commit(self, request, repository):
        header, *operations = map(json.loads, request.body.splitlines())
        if header["value"].get("parentCommit", repository.sha) != repository.sha:
            return _json({"error": "A commit has happened since."}, 412)
        changes = [(each["key"], each["value"]) for each in operations]
        for kind, value in changes:
            if kind.startswith("deleted") and not (repository.folder / value["path"]).exists():
                return _error(404, "EntryNotFound")
        for kind, value in changes:
            if value["path"] == repository.drops:
                continue
            path = repository.folder / value["path"]
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "deletedFolder":
                shutil.rmtree(path)
                continue
            path.unlink(missing_ok=True)
            if kind == "file":
                path.write_bytes(base64.b64decode(value["content"]))
            elif kind == "lfsFile":
                shutil.copyfile(self.folder / "lfs" / value["oid"], path)
        for path in sorted(repository.folder.rglob("*"), reverse=True):
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()
        repository.commits.append([value["path"] for _, value in changes])
        name = "/".join(repository.folder.parts[-2:])
        address = f"{self.url}/datasets/{name}/commit/{repository.sha}"
        return _json({"commitOid": repository.sha, "commitUrl": address})


def _front_matter(card):
    return yaml.safe_load(card.split("---\n")[1]) if card.startswith("---\n") else None


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub that `hf://` leads to, in this process and in those that it starts."""
    from huggingface_hub import HfFileSystem, constants

    with Hub(tmp_path / "hub") as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub-home"))
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        HfFileSystem.clear_instance_cache()
        yield server
        HfFileSystem.clear_instance_cache()
