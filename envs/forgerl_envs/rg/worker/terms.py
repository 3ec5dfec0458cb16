"""As much of sympy's expressions as the `countdown` and `puzzle24` generators use, but quick."""

from dataclasses import dataclass, field
from fractions import Fraction


@dataclass(frozen=True)
class Term:
    text: str
    steps: tuple[tuple[str, "Term"], ...] = field(default=(), hash=False)

    def _then(self, sign: str, other: "Term") -> "Term":
        return Term(self.text, (*self.steps, (sign, other)))

    def __add__(self, other: "Term") -> "Term":
        return self._then("+", other)

    def __sub__(self, other: "Term") -> "Term":
        return self._then("-", other)

    def __mul__(self, other: "Term") -> "Term":
        return self._then("*", other)

    def __truediv__(self, other: "Term") -> "Term":
        return self._then("/", other)

    def __str__(self) -> str:
        text, loose = self.text, False
        for sign, other in self.steps:
            text = f"({text})" if loose and sign in "*/" else text
            text, loose = f"{text} {sign} {other}", sign in "+-"
        return text

    def subs(self, values: dict["Term", int]) -> Fraction | int:
        total: Fraction | int = values[Term(self.text)]
        for sign, other in self.steps:
            value = values[other]
            if sign == "/":
                total = Fraction(total, value) if total % value else total // value
            else:
                total = total * value if sign == "*" else total + (value if sign == "+" else -value)
        return total


def symbols(names: str) -> list[Term]:
    return [Term(f"x_{index:02}") for index in range(int(names.partition(":")[2]))]
