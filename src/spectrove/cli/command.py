"""What every command shares: `--json`, and how results are printed."""

import functools
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click
import msgspec

Callback = Callable[..., Any]


@dataclass(frozen=True)
class Outcome:
    """A command's result: `document` under `--json`, else `text`. It exits 1 unless `ok`."""

    document: object
    text: str | Callable[[], str]
    ok: bool = True


class _Command(click.Command):
    """Refuses an option that is given twice, where click would silently keep the last value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))  # One item per occurrence.
        for option, count in Counter(given).items():
            takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if count > 1 and takes_one:
                problem = f"{option.opts[0]} takes one value, and is given {count} times."
                raise click.UsageError(f"{problem} Give it once.", ctx)
        return super().parse_args(ctx, args)


def command(name: str, group: click.Group | None = None) -> Callable[[Callback], click.Command]:
    """Make a command of a function that returns an `Outcome`."""

    def decorate(function: Callback) -> click.Command:
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
        @functools.wraps(function)
        def run(*, as_json: bool, **arguments: object) -> None:
            outcome: Outcome = function(**arguments)
            if as_json:
                print_json(outcome.document)
            else:
                click.echo(outcome.text if isinstance(outcome.text, str) else outcome.text())
            if not outcome.ok:
                sys.exit(1)

        return (group.command if group else click.command)(name, cls=_Command)(run)

    return decorate


def print_json(document: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(document)))
