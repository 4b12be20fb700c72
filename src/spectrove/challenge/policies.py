"""The S3 policies under which a challenge is blind, and no team can touch another's entries."""

from dataclasses import dataclass
from typing import Any, Self

from spectrove.challenge.venue import replies_key, sent_key
from spectrove.errors import InputError

Statement = dict[str, Any]

_READ = ["s3:GetObject"]
_WRITE = ["s3:GetObject", "s3:PutObject", "s3:AbortMultipartUpload"]


@dataclass(frozen=True)
class _Folder:
    bucket: str
    prefix: str

    @classmethod
    def at(cls, url: str, below: str = "") -> Self | None:
        if not url.startswith("s3://"):
            return None
        bucket, _, path = url.removeprefix("s3://").partition("/")
        return cls(bucket, "".join(f"{part}/" for part in (path.strip("/"), below) if part))

    def allow(self, actions: list[str]) -> list[Statement]:
        arn = f"arn:aws:s3:::{self.bucket}"
        listing: Statement = {"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": [arn]}
        if self.prefix:
            listing["Condition"] = {"StringLike": {"s3:prefix": [f"{self.prefix}*"]}}
        objects = {"Effect": "Allow", "Action": actions, "Resource": [f"{arn}/{self.prefix}*"]}
        return [objects, listing]


def _policy(*grants: tuple[_Folder | None, list[str]]) -> dict[str, Any]:
    statements = [each for folder, actions in grants if folder for each in folder.allow(actions)]
    if not statements:
        raise InputError("Policies are for s3:// addresses. Give folders their own permissions.")
    return {"Version": "2012-10-17", "Statement": statements}


def team_policy(public: str, inbox: str, team: str) -> dict[str, Any]:
    """For the team's own user: read what is public, write its entries, read its verdicts."""
    return _policy(
        (_Folder.at(public), _READ),
        (_Folder.at(inbox, sent_key(team)), _WRITE),
        (_Folder.at(inbox, replies_key(team)), _READ),
    )


def organiser_policy(*urls: str) -> dict[str, Any]:
    return _policy(*((_Folder.at(url), [*_WRITE, "s3:DeleteObject"]) for url in urls))
