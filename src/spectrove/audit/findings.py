"""What an audit reports."""

import msgspec


class Finding(msgspec.Struct, frozen=True):
    """One way to score well without solving the task."""

    check: str
    """The name of the check, such as `shared-ids`."""
    size: float
    measure: str
    """What `size` is."""
    message: str


class Audit(msgspec.Struct, frozen=True):
    """The findings on one contract."""

    contract: str
    contract_hash: str
    findings: list[Finding]
    skipped: list[str]
    """The checks that this contract or its data gave no means to make."""

    def __str__(self) -> str:
        count = len(self.findings)
        head = f"{self.contract}: {count or 'no'} {'finding' if count == 1 else 'findings'}"
        found = [f"  {finding.check}: {finding.message}" for finding in self.findings]
        return "\n".join([head, *found, *(f"  not checked: {check}" for check in self.skipped)])
