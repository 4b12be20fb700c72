"""Servers on loopback, for tests and benchmarks. A test module imports the fixtures that it uses.

Every `Server` logs its requests, and can be made slow or faulty.
"""

import http.client
import json
import os
import re
import secrets
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

LOOPBACK = "127.0.0.1"
_BLOCK = 1 << 20


@dataclass
class Request:
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes = field(repr=False)
    sent: int = 0
    """The bytes of the reply's body."""

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)


@dataclass
class Reply:
    status: int
    body: object = b""
    """Bytes, or an open file with `length` bytes to go."""
    headers: dict = field(default_factory=dict)
    length: int | None = None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def answer(self):
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length))
        if len(request.body) < length:
            raise ConnectionResetError
        self.server.requests.append(request)
        time.sleep(self.server.latency)
        fault = self.server.fault(request)
        if fault == "whole":
            del request.headers["Range"]
        reply = Reply(fault) if isinstance(fault, int) else fault
        reply = reply if isinstance(reply, Reply) else self.server.reply(request)
        self.send(request, Reply(500) if fault == "lost" else reply, cut=fault == "cut")
        request.body = b""

    def send(self, request, reply, cut):
        length = len(reply.body) if reply.length is None else reply.length
        self.send_response_only(reply.status)
        for name, value in ({"Content-Length": length} | reply.headers).items():
            self.send_header(name, value)
        request.sent = left = 0 if request.method == "HEAD" else length // (1 + cut)
        self.end_headers()
        self.close_connection |= cut
        if isinstance(reply.body, bytes):
            self.wfile.write(reply.body[:left])
            return
        with reply.body as body:
            if left and body.seekable():
                left -= self.connection.sendfile(body, body.tell(), left)
            while left and (block := body.read(min(left, _BLOCK))):
                left -= self.wfile.write(block)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


class Server(ThreadingHTTPServer):
    """`fault(request)` gives `None`, a status or `Reply` to answer with, or one of these:

    "cut": close the connection half way through the body.
    "whole": ignore the Range header.
    "lost": carry out the request, and answer 500 all the same.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.requests = []
        self.latency = 0
        self.fault = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def fail_once_each(self, fault, when=lambda request: True):
        """Spoil the first try of each request."""
        seen = set()

        def first_try(request):
            key = (request.method, request.target, request.headers["Range"])
            if key in seen or not when(request):
                return None
            seen.add(key)
            return fault

        self.fault = first_try


def file_reply(path, request, headers=None):
    if not path.is_file():
        return Reply(404)
    size, headers = path.stat().st_size, {"Accept-Ranges": "bytes"} | (headers or {})
    wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("Range", ""))
    if not wanted:
        return Reply(200, path.open("rb"), headers, size)
    first, last = wanted.groups()
    start = int(first) if first else max(size - int(last), 0)
    stop = min(int(last) + 1, size) if first and last else size
    if start >= size:
        return Reply(416, headers={"Content-Range": f"bytes */{size}"})
    file = path.open("rb")
    file.seek(start)
    headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    return Reply(206, file, headers, stop - start)


class FileServer(Server):
    """Serves a folder, with Range and without listings."""

    def __init__(self, folder):
        self.folder = Path(folder)
        super().__init__()

    def reply(self, request):
        if request.method not in ("GET", "HEAD"):
            return Reply(405)
        if ".." in request.path.split("/"):
            return Reply(400)
        return file_reply(self.folder / request.path.lstrip("/"), request)


class Proxy(Server):
    """Stands before another loopback server. It keeps the Host header, so S3's signatures hold."""

    def __init__(self, upstream):
        self._port, self._local = urlsplit(upstream).port, threading.local()
        super().__init__()

    def reply(self, request):
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection(LOOPBACK, self._port)
        connection = self._local.connection
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # The other end has hung up.
        headers = {name: value for name, value in request.headers.items() if name != "Expect"}
        connection.request(request.method, request.target, request.body or None, headers)
        response = connection.getresponse()
        headers = {name.title(): value for name, value in response.getheaders()}
        headers.pop("Transfer-Encoding", None)
        headers.pop("Connection", None)
        if response.length is not None and response.length > _BLOCK:
            return Reply(response.status, response, headers, response.length)
        return Reply(response.status, response.read(), headers)


def s3_error(status, code):
    return Reply(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())


class S3Proxy(Proxy):
    """Stands before S3, and can act as other services do. `options` are the administrator's."""

    conditional_writes = "honoured"
    """Or "ignored", or "refused" with 501 as Backblaze B2 does."""
    hides_missing_keys = False
    """AWS answers 403 in place of 404 to those who may not list. Here that is all but the owner."""

    def __init__(self, s3):
        self._s3 = s3
        super().__init__(s3.endpoint)
        self.options = s3.options | {"endpoint_url": self.url}

    def reply(self, request):
        if "If-None-Match" in request.headers and self.conditional_writes == "refused":
            return s3_error(501, "NotImplemented")
        if "If-None-Match" in request.headers and self.conditional_writes == "ignored":
            import s3fs

            # The header is signed, so the write is made anew without it.
            s3fs.S3FileSystem(**self._s3.options).pipe_file(request.path[1:], request.body)
            return Reply(200)
        reply = super().reply(request)
        is_owner = f"={self._s3.key}/" in request.headers.get("Authorization", "")
        if reply.status == 404 and self.hides_missing_keys and not is_owner:
            return s3_error(403, "AccessDenied")
        return reply


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        time.sleep(0.01)


@contextmanager
def running(command, **options):
    """A process that ends with the block."""
    with subprocess.Popen([str(each) for each in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass(frozen=True)
class S3:
    endpoint: str
    is_minio: bool
    folder: Path
    key: str = "administrator"
    secret: str = "administrator-secret"

    @property
    def options(self):
        """The administrator's `storage_options`."""
        return {"key": self.key, "secret": self.secret, "endpoint_url": self.endpoint}

    def environment(self, options=None):
        """The variables that stand for `storage_options`, by default the administrator's."""
        options = options or self.options
        return {
            "AWS_ACCESS_KEY_ID": options["key"],
            "AWS_SECRET_ACCESS_KEY": options["secret"],
            "AWS_ENDPOINT_URL": options["endpoint_url"],
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def bucket(self):
        """The URL of a new, empty bucket."""
        import s3fs

        name = f"bucket-{secrets.token_hex(4)}"
        s3fs.S3FileSystem(**self.options).call_s3("create_bucket", Bucket=name)
        return f"s3://{name}"

    def make_public(self, url, *, listing=True):
        """Let anyone read a bucket. AWS's usual public policy allows no listing."""
        import s3fs

        name = urlsplit(url).netloc
        statement = {
            "Effect": "Allow",
            "Principal": {"AWS": ["*"]},
            "Action": ["s3:GetObject", "s3:ListBucket"] if listing else ["s3:GetObject"],
            "Resource": [f"arn:aws:s3:::{name}/*"],
        }
        if listing:
            statement["Resource"].append(f"arn:aws:s3:::{name}")
        s3fs.S3FileSystem(**self.options).call_s3(
            "put_bucket_policy", Bucket=name, Policy=_policy([statement])
        )

    def user(self, statements):
        """The `storage_options` of a new user, who may do what the IAM statements allow."""
        if not self.is_minio or not shutil.which("mc"):
            pytest.skip("needs MinIO's `minio` and `mc` on the PATH, as moto has no users")
        name, secret = f"user-{secrets.token_hex(4)}", secrets.token_hex(12)
        policy = self.folder / f"{name}.json"
        policy.write_text(_policy(statements))
        alias = self.endpoint.replace("://", f"://{self.key}:{self.secret}@")
        for command in (
            ["user", "add", "here", name, secret],
            ["policy", "create", "here", name, policy],
            ["policy", "attach", "here", name, "--user", name],
        ):
            subprocess.run(
                ["mc", "--config-dir", self.folder / "mc", "admin", *command],
                env=os.environ | {"MC_HOST_here": alias, "MC_UPDATE": "off"},
                check=True,
                capture_output=True,
            )
        return self.options | {"key": name, "secret": secret}


def _policy(statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


@contextmanager
def s3_server(folder):
    """MinIO where it is on the PATH, else moto."""
    port = free_port()
    server = S3(f"http://{LOOPBACK}:{port}", bool(shutil.which("minio")), Path(folder))
    minio = ["minio", "server", "--address", f"{LOOPBACK}:{port}", server.folder / "objects"]
    minio += ["--certs-dir", server.folder / "certificates"]
    moto = [sys.executable, "-m", "moto.server", "-H", LOOPBACK, "-p", port]
    settings = {
        "MINIO_ROOT_USER": server.key,
        "MINIO_ROOT_PASSWORD": server.secret,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }

    def ready():
        connection = http.client.HTTPConnection(LOOPBACK, port)
        with suppress(ConnectionError):
            connection.request("GET", "/minio/health/cluster" if server.is_minio else "/")
            return connection.getresponse().status == 200
        return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running(minio if server.is_minio else moto, env=os.environ | settings, **quiet):
        wait_until(ready)
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3, monkeypatch):
    """The URL of an empty bucket, with the administrator's credentials in the environment."""
    import s3fs

    for name, value in s3.environment().items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    yield s3.bucket()
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def s3_proxy(s3):
    """A `Server` before S3. Pass its `options` as `storage_options`."""
    with S3Proxy(s3) as proxy:
        yield proxy


@pytest.fixture
def web(tmp_path):
    """An HTTP server: what is put in `web.folder` is at `web.url`."""
    (tmp_path / "web").mkdir()
    with FileServer(tmp_path / "web") as server:
        yield server
