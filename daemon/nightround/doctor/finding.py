"""The result of one check."""

import textwrap
from dataclasses import dataclass
from enum import StrEnum

SCREEN_WIDTH = 79


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    detail: str
    mend: str | None = None

    @classmethod
    def skipped(cls, check: str, needs: str) -> "Finding":
        return cls(check, Verdict.SKIPPED, f"Needs {needs}.")

    def as_text(self) -> str:
        """Commands to type stand on lines of their own, and are never wrapped."""
        verdict = self.verdict.upper() if self.verdict is Verdict.FAILED else self.verdict
        head = f"{verdict:<8}{self.check:<20}"
        lines = textwrap.wrap(
            self.detail, SCREEN_WIDTH, initial_indent=head, subsequent_indent=" " * len(head)
        )
        advice, *commands = (self.mend or "").split("\n")
        lines += [
            f"{'':10}{line}" for line in textwrap.wrap(advice, SCREEN_WIDTH - 10, break_long_words=False)
        ]
        return "\n".join(lines + [f"{'':12}{command}" for command in commands])
