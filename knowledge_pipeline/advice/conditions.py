"""Whether one SQL condition keeps out every row that another one would.

A few made-up rows, with values at and around each constant, stand for all rows. So `NOT is_test` and `is_test = 0`
agree, and `status = 1` implies `status <> 4`, with no rule for either spelling.
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from sqlglot import exp

MAX_ROWS = 5000

Value = tuple[bool, Decimal | str]  # whether it is text comes first, so that any two values compare
Row = Mapping[str, Value | None]
Naming = Callable[[exp.Column], str | None]  # the judged table's name for a column; None if it is another table's

FALSE: Value = (False, Decimal(0))
TRUE: Value = (False, Decimal(1))
_WORDS = {"true": TRUE, "t": TRUE, "false": FALSE, "f": FALSE}
_ORDERS: dict[type[exp.Expr], Callable[[Value, Value], bool]] = {
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}


@dataclass(frozen=True)
class Test:
    """A question about one term: a column, or an expression known only by its text."""

    term: str
    answer: Callable[[Value | None], bool | None]
    constants: Collection[Value] = ()
    boolean: bool = False  # the spelling shows that the term is only ever true or false


@dataclass(frozen=True)
class Not:
    part: "Condition"


@dataclass(frozen=True)
class All:
    parts: tuple["Condition", ...] = ()


Condition = Test | Not | All
NEVER = Not(All())


def any_of(parts: Collection[Condition]) -> Condition:
    return Not(All(tuple(map(Not, parts))))


def read_condition(node: exp.Expr, naming: Naming) -> Condition:
    node = node.unnest()
    if isinstance(node, exp.Connector) and not isinstance(node, exp.Xor):
        parts = tuple(read_condition(part, naming) for part in node.flatten(unnest=False))
        return All(parts) if isinstance(node, exp.And) else any_of(parts)
    if isinstance(node, exp.Not):
        return Not(read_condition(node.this, naming))
    if isinstance(node, exp.Boolean):
        return All() if node.this else NEVER
    if node.args.get("negate"):
        node = node.copy()
        node.set("negate", None)
        return Not(read_condition(node, naming))
    if isinstance(node, exp.Between):
        low = exp.GTE(this=node.this.copy(), expression=node.args["low"].copy())
        high = exp.LTE(this=node.this.copy(), expression=node.args["high"].copy())
        return All((read_condition(low, naming), read_condition(high, naming)))
    return _comparison(node, naming) or _test(node, naming, lambda value: value and value != FALSE, boolean=True)


def implies(given: Condition, required: Condition, flags: Collection[str] = ()) -> bool:
    """Whether no row for which `required` is false gets past `given`. The `flags` are only ever true or false."""
    if isinstance(required, All):
        return all(implies(given, part, flags) for part in required.parts)
    constants: dict[str, set[Value]] = defaultdict(set)
    booleans = set(flags)
    for test in (*_tests(required), *_tests(given)):
        constants[test.term].update(test.constants)
        if test.boolean:
            booleans.add(test.term)
    terms = sorted({test.term for test in _tests(required)})
    choices = [_samples(constants[term], term in booleans) for term in terms]
    for count, values in enumerate(itertools.product(*choices)):
        row = dict(zip(terms, values, strict=True))
        if count == MAX_ROWS or (_can_be(required, False, row) and _can_be(given, True, row)):
            return False
    return True


def bears_on(given: Condition, required: Condition) -> bool:
    """Whether `given` tests anything that `required` does."""
    return not {test.term for test in _tests(given)}.isdisjoint(test.term for test in _tests(required))


def _can_be(condition: Condition, wanted: bool, row: Row) -> bool:
    """A term that the row leaves out may be anything."""
    if isinstance(condition, Test):
        return condition.term not in row or condition.answer(row[condition.term]) is wanted
    if isinstance(condition, Not):
        return _can_be(condition.part, not wanted, row)
    return (all if wanted else any)(_can_be(part, wanted, row) for part in condition.parts)


def _tests(condition: Condition) -> Iterator[Test]:
    if isinstance(condition, Test):
        yield condition
    else:
        for part in condition.parts if isinstance(condition, All) else [condition.part]:
            yield from _tests(part)


def _samples(constants: set[Value], boolean: bool) -> list[Value | None]:
    if boolean and constants <= {FALSE, TRUE}:
        return [None, FALSE, TRUE]
    numbers = sorted(value for _, value in constants if isinstance(value, Decimal))
    around = [(low + high) / 2 for low, high in itertools.pairwise(numbers)]
    around += [numbers[0] - 1, numbers[-1] + 1] if numbers else []
    texts = [value + "\0" for _, value in constants if isinstance(value, str)]
    return [None, (True, ""), *constants, *((False, number) for number in around), *((True, text) for text in texts)]


def _comparison(node: exp.Expr, naming: Naming) -> Condition | None:
    if isinstance(node, exp.In):
        listed = [_constant(item) for item in node.expressions]
        members = frozenset(filter(None, listed))
        if not listed or None in listed:
            return None
        return _test(node.this, naming, lambda value: value and value in members, members)
    if not isinstance(node, (exp.EQ, exp.NEQ, exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ, *_ORDERS)):
        return None
    swapped = _constant(node.this) is not None
    term, other = (node.expression, node.this) if swapped else (node.this, node.expression)
    constant = _constant(other)
    boolean = isinstance(other.unnest(), exp.Boolean)
    if order := _ORDERS.get(type(node)):
        if constant is None:
            return None
        compare = (lambda left, right: order(right, left)) if swapped else order
        return _test(term, naming, lambda value: value and compare(value, constant), [constant])
    if isinstance(node, exp.EQ | exp.NEQ):
        if constant is None:
            return None
        equal = _test(term, naming, lambda value: value and value == constant, [constant], boolean)
    elif constant or isinstance(other, exp.Null):
        equal = _test(term, naming, lambda value: value == constant, [constant] if constant else [], boolean)
    else:
        return None
    return Not(equal) if isinstance(node, exp.NEQ | exp.NullSafeNEQ) else equal


def _test(
    term: exp.Expr,
    naming: Naming,
    answer: Callable[[Value | None], bool | None],
    constants: Collection[Value] = (),
    boolean: bool = False,
) -> Test:
    term = term.unnest()
    if isinstance(term, exp.Coalesce) and len(term.expressions) == 1 and (default := _constant(term.expressions[0])):
        return _test(term.this, naming, lambda value: answer(value or default), [*constants, default], boolean)
    if isinstance(term, exp.Cast) and term.to.is_type("boolean", *exp.DataType.INTEGER_TYPES):
        return _test(term.this, naming, answer, constants, boolean)
    return Test(_text(term, naming), answer, constants, boolean)


def _text(term: exp.Expr, naming: Naming) -> str:
    """The same for the same expression, whatever its aliases, quotes and letter case."""
    if isinstance(term, exp.Column):
        return naming(term) or "?"
    holder = exp.Paren(this=term.copy())
    for column in list(holder.find_all(exp.Column)):
        in_subquery = column.find_ancestor(exp.Select)
        column.replace(exp.column(column.name if in_subquery else naming(column) or "?"))
    for alias in list(holder.find_all(exp.TableAlias)):
        alias.pop()
    for identifier in holder.find_all(exp.Identifier):
        identifier.set("quoted", False)
    return holder.sql(normalize=True, comments=False, copy=False)


def _constant(node: exp.Expr) -> Value | None:
    node = node.unnest()
    if isinstance(node, exp.Cast):
        return _constant(node.this)
    if isinstance(node, exp.Boolean):
        return TRUE if node.this else FALSE
    if not (node.is_string or node.is_number):
        return None
    text = node.name if node.is_string else node.sql(comments=False)
    try:
        number = Decimal(text)
    except InvalidOperation:
        return _WORDS.get(text.lower(), (True, text))
    return (False, number) if number.is_finite() and abs(number.adjusted()) < 100 else (True, text)
