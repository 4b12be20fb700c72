"""No message shows the credentials in an address, and none go to another host."""

import traceback

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from servers import FileServer, Reply

import spectrove
from spectrove.cli.main import spectrove as top
from spectrove.errors import InputError, SpectroveError, without_credentials
from spectrove.io.roots import options_for, root_at

SECRET = "hunter2"
KEYS = {"key": "k", "secret": "s", "endpoint_url": "http://127.0.0.1:9"}
HEADERS = {"headers": {"X-Api-Key": SECRET}}


def commands(group=top, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield pytest.param((*path, name), command, id=" ".join((*path, name)))


def signed(url, name="a.yaml"):
    return url.replace("://", f"://me:{SECRET * 20}@") + f"/{name}?sig={SECRET}"


@pytest.mark.parametrize(("path", "command"), list(commands()))
def test_no_command_shows_credentials(path, command, cli, web, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url, valued = signed(web.url), [x for x in command.params if not getattr(x, "is_flag", False)]

    def line(suspect):
        for parameter in valued:
            if parameter is suspect or parameter.required:
                yield from parameter.opts[:1] if isinstance(parameter, click.Option) else ()
                yield url if suspect in (parameter, None) else "absent"

    lines = [[*line(suspect)] for suspect in (None, *valued)] + [[url] * 9, [f"--{url}"]]
    for arguments in lines:
        for flags in ([], ["--json"]):
            done = cli(*path, *arguments, *flags)
            assert SECRET not in done.out + done.err, arguments


def test_no_function_shows_credentials(web, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for url in (signed(web.url), signed(web.url, "a"), tmp_path / signed(web.url)):
        for function, *arguments in [
            (spectrove.open, url),
            (spectrove.open, "absent", url),
            (spectrove.build, url),
            (spectrove.batches, str(url), 4),
            (spectrove.load, url, "test"),
            (spectrove.score, url, url),
            (spectrove.compare, url, url, url),
            (spectrove.mirror, url, url),
            (spectrove.rank, [url]),
            (spectrove.plot, url),
            (spectrove.catalog, url),
            (spectrove.BenchmarkContract.from_yaml, url),
        ]:
            if function is spectrove.open:
                arguments[0] = str(arguments[0])
            with pytest.raises(SpectroveError) as caught:
                function(*arguments)
            assert SECRET not in repr(caught.value) + "".join(
                traceback.format_exception(caught.value)
            )


@given(st.text("ab1+=%:@ ?#'", min_size=1) | st.text("ab1+=/", min_size=1))
def test_any_password_is_left_out(password):
    text = f"Can't read 'https://me:x{password}@host:80/a?to=me@b&sig=x'. Try again."
    assert str(InputError(text)) == "Can't read 'https://host:80/a'. Try again."


@pytest.mark.parametrize(
    "text",
    [
        "C:/Users/me@work/a",
        "file:///home/me@work/a",
        "http://host:8080: mail me@work",
        "http://[::1]:8080/a",
        "s3://bucket: ask me@work",
        "Is it s3://bucket/a? Say so.",
        "zip://a.nc::s3://bucket/a.zip",
    ],
)
def test_other_text_is_left_alone(text):
    assert without_credentials(text) == text


@pytest.mark.parametrize(
    ("root", "options", "url", "expected"),
    [
        ("s3://a", KEYS, "s3a://b/file", KEYS),
        ("s3://a", KEYS, "https://host/file", None),
        ("s3://a", KEYS | {"anon": True}, "s3://b/file", KEYS),
        ("https://host/a", HEADERS, "https://me:pw@HOST:443/b", HEADERS),
        ("https://host/a", HEADERS, "https://other/a", None),
        ("https://host/a", HEADERS, "https://other?@host/a", None),
        ("https://host/a", HEADERS, "https://host:8443/a", None),
        ("https://host/a", HEADERS, "http://host/a", None),
        ("https://host/a", HEADERS, "s3://host/a", None),
        ("data", KEYS, "s3://b/file", KEYS),
        ("data", KEYS, "https://host/file", None),
        ("data", HEADERS, "https://host/file", HEADERS),
        ("data", HEADERS, "s3://b/file", None),
    ],
)
def test_storage_options_stay_with_their_service(root, options, url, expected):
    assert options_for(url, root_at(root, options), options) == expected


def test_headers_reach_neither_a_private_root_nor_a_redirect_on_another_host(web, tmp_path):
    (tmp_path / "file").write_bytes(b"content")
    with FileServer(tmp_path) as other:
        web.fault = lambda request: Reply(302, headers={"Location": f"{other.url}/file"})
        root = root_at(web.url, HEADERS, private=other.url)
        with root.open("file") as file:
            assert file.read() == root.private.read("file") == b"content"
        assert all(request.headers["X-Api-Key"] == SECRET for request in web.requests)
        assert not any("X-Api-Key" in request.headers for request in other.requests)
