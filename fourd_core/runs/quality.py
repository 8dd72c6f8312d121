"""What the report says of a result as a whole."""

from dataclasses import dataclass
from typing import Literal, get_args

Grade = Literal["good", "rough", "poor"]
GRADES: tuple[Grade, ...] = get_args(Grade)
HEADLINES = {
    "good": "Good: no sign of trouble was found.",
    "rough": "Rough: it is usable, with flaws.",
    "poor": "Poor: it is probably wrong.",
}


@dataclass(frozen=True)
class Quality:
    grade: Grade
    reasons: tuple[str, ...]
    """The gravest first. Each says what to do next."""

    @property
    def headline(self) -> str:
        return HEADLINES[self.grade]
