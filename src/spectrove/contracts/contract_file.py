"""The user's contract file: the addresses in it, and the pins that are written at its foot."""

import json
import os
from collections.abc import Mapping

import yaml

from spectrove import documents
from spectrove.contracts.contract import DERIVED, BenchmarkContract
from spectrove.errors import InputError
from spectrove.io.addresses import Location, local_path, public_url
from spectrove.io.roots import open_file
from spectrove.io.text import read_text

_MARK = "# From here on, written by `spectrove contract check`."


def resolved(files: Mapping[str, str], contract_url: Location) -> dict[str, str]:
    """Addresses that are relative to a contract file, as ones that can be opened."""
    folder = os.fspath(local_path(contract_url) or contract_url).rpartition("/")[0]
    return {
        part: url if "://" in url or url.startswith(("/", "~")) else f"{folder}/{url}"
        for part, url in files.items()
    }


def relative(url: str, contract_url: Location) -> str:
    """An address that the user typed, as a contract file holds it."""
    path, contract_path = local_path(url), local_path(contract_url)
    if path and contract_path and not url.startswith("/"):
        return os.path.relpath(path.resolve(), contract_path.parent.resolve())
    return str(path or url)


def write_pins(url: Location, contract: BenchmarkContract) -> None:
    """Replace the derived keys of a contract file, and keep the user's own lines as they are."""
    with open_file(url) as file:
        content = file.read()
    text = read_text(content, public_url(url))
    stated, top = documents.parse(contract.to_yaml(), contract.name), yaml.compose(text)
    assert isinstance(top, yaml.MappingNode)
    written = documents.parse(text, public_url(url))
    is_first_cut = contract.data is not None and "draft_hash" not in written
    if is_first_cut and (
        lost := [key for key in DERIVED & written.keys() if written[key] != stated.get(key)]
    ):
        raise InputError(
            f"{public_url(url)} has the key {min(lost)!r}, which is derived from its files and "
            "would be overwritten. Remove it, and say what you mean under 'data'."
        )
    if top.flow_style:
        text = json.dumps(stated, indent=2, ensure_ascii=False) + "\n"
    else:
        derived = {
            line
            for key, value in top.value
            if key.value in DERIVED
            for line in range(
                key.start_mark.line, value.end_mark.line + bool(value.end_mark.column)
            )
        }
        lines = enumerate(text.splitlines())
        own = "\n".join(line for number, line in lines if number not in derived and line != _MARK)
        pins = documents.to_yaml({key: stated[key] for key in stated if key in DERIVED})
        text = f"{own.rstrip()}\n\n{_MARK}\n{pins}"
    if BenchmarkContract.parse(text, public_url(url)) != contract:
        raise InputError(f"{public_url(url)} changed while its datasets were cut. Try again.")
    with open_file(url, "wb") as file:
        file.write(text.encode())
