"""Model formulas in the notation of R's lme4. They are parsed, never evaluated."""

import re
from dataclasses import dataclass

from earbench.errors import EarbenchError

MOST_CHARACTERS = 2000
MOST_TERMS = 256
_MOST_NESTING = 20
_EXAMPLE = "score ~ condition + (1|listener) + (1|item)"
_TOKEN = re.compile(r"`[^`]+`|[\w.]+|\|\||\S")
_NAME = re.compile(r"`[^`]+`|[^\W\d][\w.]*")

Term = tuple[str, ...]
"""The columns that are multiplied. The intercept has none."""


@dataclass(frozen=True)
class RandomEffect:
    """Terms that vary between the levels of `group`."""

    group: Term
    terms: tuple[Term, ...]
    correlated: bool


@dataclass(frozen=True)
class Formula:
    """`as_factors` are the columns written as `factor(name)`.

    In a binomial model the `response` counts right answers, either out of a `total`, which is a column or a
    number, or beside a column of `wrong` ones.
    """

    text: str
    response: str
    fixed: tuple[Term, ...]
    random: tuple[RandomEffect, ...]
    as_factors: tuple[str, ...]
    total: str | int | None = None
    wrong: str | None = None

    @property
    def is_binomial(self) -> bool:
        return self.total is not None or self.wrong is not None

    @property
    def counts(self) -> tuple[str, ...]:
        """The columns on the left side, besides the response."""
        return tuple(name for name in (self.total, self.wrong) if isinstance(name, str))

    @property
    def groups(self) -> tuple[str, ...]:
        """The columns that only group rows: they stand after a bar, and nowhere else."""
        names = (name for effect in self.random for name in effect.group)
        return tuple(dict.fromkeys(name for name in names if name not in self.predictors))

    @property
    def predictors(self) -> tuple[str, ...]:
        terms = [*self.fixed, *(term for effect in self.random for term in effect.terms)]
        return tuple(dict.fromkeys(name for term in terms for name in term))

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the formula names, the response first."""
        return tuple(dict.fromkeys((self.response, *self.counts, *self.predictors, *self.groups)))


def parse_formula(text: str) -> Formula:
    """Parse a formula such as `score ~ aid * snr + (1 + snr | listener) + (1 | item)`."""
    if len(text) > MOST_CHARACTERS:
        raise EarbenchError(f"The formula has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}.")
    return _Parser(text.strip()).formula()


def formula_of(response: str, fixed: list[Term], groups: list[Term], total: str | None = None) -> Formula:
    """The formula with these fixed terms, the intercept among them, and a random intercept for each group."""

    def written(names: Term, sign: str) -> str:
        return sign.join(name if _NAME.fullmatch(name) else f"`{name}`" for name in names)

    # Each term's parts are terms too, so only the largest need be written.
    largest = [term for term in fixed if not any(set(term) < set(other) for other in fixed)]
    parts = [
        *(written(term, " * ") or "1" for term in largest),
        *(f"(1|{written(group, ':')})" for group in groups),
    ]
    random = tuple(RandomEffect(group, ((),), correlated=True) for group in groups)
    left = written((response,), "")
    left = f"cbind({left}, {written((total, response), ' - ')})" if total else left
    return Formula(f"{left} ~ {' + '.join(parts)}", response, tuple(fixed), random, (), total)


class _Parser:
    """Recursive descent. `:` binds most tightly, then `*` and `/`, then `+` and `-`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_TOKEN.finditer(text))
        self.position = 0
        self.depth = 0
        self.random: list[RandomEffect] = []
        self.as_factors: list[str] = []

    def formula(self) -> Formula:
        response, total, wrong = self.left_side()
        self.expect("~")
        fixed = self.sum([()], may_be_random=True)
        if self.peek():
            raise self.error("expected +, *, : or the end")
        if not self.random:
            raise EarbenchError(
                f"The formula has no random effect. Name the listeners' column in one, as in: {_EXAMPLE}"
            )
        if not fixed:
            raise EarbenchError("The formula has no fixed effect. Keep the intercept, or name a column.")
        terms = [*fixed, *(term for effect in self.random for term in (effect.group, *effect.terms))]
        if any(response in term for term in terms):
            raise EarbenchError(f"'{response}' is on both sides of the formula. Take it off the right side.")
        random = tuple(dict.fromkeys(self.random))
        formula = Formula(self.text, response, tuple(fixed), random, tuple(self.as_factors), total, wrong)
        if not formula.groups:
            raise EarbenchError(
                f"{':'.join(random[0].group)} is both a predictor and the group of a random effect. "
                f"Keep one of the two, as in: {_EXAMPLE}"
            )
        return formula

    def left_side(self) -> tuple[str, str | int | None, str | None]:
        """`score`, `cbind(correct, wrong)`, `cbind(correct, words - correct)` or `cbind(correct, 50 - correct)`."""
        if (self.peek(), self.peek(1)) != ("cbind", "("):
            return self.name(), None, None
        self.position += 2
        response = self.name()
        self.expect(",")
        other = int(self.expect(self.peek())) if self.peek().isdecimal() else self.name()
        if isinstance(other, str) and other != response and self.take(")"):
            return response, None, other
        self.expect("-")
        if self.peek().strip("`") != response:
            raise self.error(f"expected {response}, as in cbind({response}, words - {response})")
        self.position += 1
        self.expect(")")
        return response, other, None

    def sum(self, terms: list[Term], *, may_be_random: bool = False) -> list[Term]:
        sign: str | None = self.take("+", "-") or "+"
        while sign:
            if may_be_random and sign == "+" and self.at_random_effect():
                self.random_effect()
            else:
                constant = self.take("0", "1")
                named: list[Term] = [()] if constant else self.product()
                if (sign == "-") != (constant == "0"):
                    terms = [term for term in terms if set(term) not in map(set, named)]
                else:
                    terms = self.distinct(terms + named)
            sign = self.take("+", "-")
        return sorted(terms, key=len)

    def product(self) -> list[Term]:
        terms = self.interaction()
        while operator := self.take("*", "/"):
            right = self.interaction()
            if operator == "*":
                terms = self.distinct(terms + right + [a + b for b in right for a in terms])
            else:
                outer = tuple(name for term in terms for name in term)
                terms = self.distinct(terms + [outer + term for term in right])
        return terms

    def interaction(self) -> list[Term]:
        terms = self.atom()
        while self.take(":"):
            right = self.atom()
            terms = self.distinct([a + b for a in terms for b in right])
        return terms

    def atom(self) -> list[Term]:
        if self.take("("):
            self.depth += 1
            if self.depth > _MOST_NESTING:
                raise self.error(f"more than {_MOST_NESTING} brackets are open")
            terms = self.sum([])
            self.expect(")")
            self.depth -= 1
            return terms
        if self.peek() in ("factor", "as.factor") and self.peek(1) == "(":
            self.position += 2
            self.as_factors.append(self.name())
            self.expect(")")
            return [(self.as_factors[-1],)]
        return [(self.name(),)]

    def at_random_effect(self) -> bool:
        depth = 0
        for token in self.tokens[self.position :]:
            depth += (token[0] == "(") - (token[0] == ")")
            if depth <= 0 or token[0] in ("|", "||"):
                break
        return depth == 1

    def random_effect(self) -> None:
        self.expect("(")
        terms = tuple(self.sum([()]))
        if not terms:
            raise self.error("nothing is left to vary before the bar")
        correlated = self.expect("|", "||") == "|"
        groups = self.product()
        if not all(groups):
            raise self.error("a group must be a column")
        self.random += [RandomEffect(group, terms, correlated) for group in groups]
        self.expect(")")

    def name(self) -> str:
        token = self.peek()
        if not _NAME.fullmatch(token):
            raise self.error("expected a column's name")
        if self.peek(1) == "(":
            raise self.error(
                f"'{token}' is followed by a bracket. Add the missing +, or, as functions are not run, "
                "put the computed values in a column of their own"
            )
        self.position += 1
        return token.strip("`")

    def distinct(self, terms: list[Term]) -> list[Term]:
        found: dict[frozenset[str], Term] = {}
        for term in terms:
            found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MOST_TERMS:
            raise self.error(f"it has more than {MOST_TERMS} terms")
        return list(found.values())

    def peek(self, ahead: int = 0) -> str:
        at = self.position + ahead
        return self.tokens[at][0] if at < len(self.tokens) else ""

    def take(self, *symbols: str) -> str | None:
        if (token := self.peek()) not in symbols:
            return None
        self.position += 1
        return token

    def expect(self, *symbols: str) -> str:
        if token := self.take(*symbols):
            return token
        raise self.error(f"expected {' or '.join(symbols)}")

    def error(self, problem: str) -> EarbenchError:
        where = "its end"
        if self.peek():
            where = f"'{self.peek()}' (character {self.tokens[self.position].start() + 1})"
        return EarbenchError(
            f"The formula cannot be read at {where}: {problem}. Put a name with spaces or signs "
            f"in backticks, like `SNR (dB)`. Example: {_EXAMPLE}"
        )
