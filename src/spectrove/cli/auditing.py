"""`spectrove audit`."""

from typing import TYPE_CHECKING

import click

from spectrove.cli.baselines import prepared
from spectrove.cli.command import Outcome, command, lines_option, with_root

if TYPE_CHECKING:
    from spectrove.store.root import Root


@command("audit")
@click.argument("contract")
@lines_option
@with_root
def audit_command(contract: str, lines: tuple[str, ...], root: "Root") -> Outcome:
    """Look for leaks, and for scores that a constant guess wins."""
    from spectrove.audit.auditor import audit

    rules, root = prepared(contract, (), "test", root, lines, build=False)
    result = audit(rules, root, lines)
    return Outcome(result, str(result), ok=not result.findings)
