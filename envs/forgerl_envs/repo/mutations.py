"""The faults that can be put in a function: its body removed, or one small mistake.

Each is an edit of the text, so the rest of the file keeps its layout and gives no hint.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from forgerl_envs.repo.corpus import STUB
from forgerl_envs.repo.syntax import Found, SourceFile


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    operator: str
    line: int = 0
    """Where its statement starts."""


_COMPARISONS: dict[type, tuple[str, ...]] = {
    ast.Lt: ("<", "<=", ">"),
    ast.LtE: ("<=", "<", ">="),
    ast.Gt: (">", ">=", "<"),
    ast.GtE: (">=", ">", "<="),
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
}
_OPERATORS: dict[type, tuple[str, ...]] = {
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+"),
    ast.Div: ("/", "//", "*"),
    ast.FloorDiv: ("//", "/", "%"),
    ast.LShift: ("<<", ">>"),
    ast.RShift: (">>", "<<"),
    ast.BitAnd: ("&", "|"),
    ast.BitOr: ("|", "&"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
}
"""Each operator's spelling, then what it may be mistaken for."""
_PAIRS = """
    min:max any:all startswith:endswith lstrip:rstrip lower:upper find:rfind split:rsplit
    partition:rpartition keys:values append:extend floor:ceil ljust:rjust sorted:list
    union:intersection
"""
_CONFUSED = {
    name: other
    for pair in _PAIRS.split()
    for name, other in (pair.split(":"), pair.split(":")[::-1])
}


def stub(file: SourceFile, found: Found) -> Edit | None:
    """Comments in the body go with it. None if the body shares a line with what must stay."""
    first = found.body[0]
    top = min(part.lineno for part in (first, *getattr(first, "decorator_list", ())))
    indent = file.lines[first.lineno - 1][: first.col_offset]
    if indent.strip():
        return None
    above = found.node.body[0].end_lineno if first is not found.node.body[0] else None
    while top - 1 > (above or found.node.lineno) and file.lines[top - 2].strip()[:1] in ("", "#"):
        top -= 1
    text = f"{indent}raise NotImplementedError  # {found.name}"  # So that `old` can name it.
    return Edit(file.offset(top), file.line_end(found.last), text, STUB, first.lineno)


def fakes(file: SourceFile, found: Found) -> list[Edit]:
    """Bodies that do no work: each returns a constant or an argument, or leaves it to the base."""
    first, arguments = found.body[0], found.node.args
    given = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    values = ["None"]
    if any(
        isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) and node.value
        for node in ast.walk(found.node)
    ):
        values += ["True", "False", "''", "[]", *given[:2]]
    if found.classes and given[:1] == ["self"]:
        rest = [*given[1:], *(f"{each.arg}={each.arg}" for each in arguments.kwonlyargs)]
        rest += [f"*{arguments.vararg.arg}"] if arguments.vararg else []
        rest += [f"**{arguments.kwarg.arg}"] if arguments.kwarg else []
        values.append(
            f"super({'.'.join(found.classes)}, self).{found.node.name}({', '.join(rest)})"
        )
    top = min(part.lineno for part in (first, *getattr(first, "decorator_list", ())))
    start, end = file.offset(top, first.col_offset), file.line_end(found.last)
    return [Edit(start, end, f"return {value}", "fake", first.lineno) for value in values]


def deletion(file: SourceFile, found: Found, line: int) -> Edit:
    """Of the statement that starts on this line."""
    statement = next(node for node in found.statements() if node.lineno == line)
    return Edit(*file.span(statement), "pass", "deletion", line)


def mutants(file: SourceFile, found: Found) -> Iterator[Edit]:
    arguments = found.node.args
    named = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
    parameters = [argument.arg for argument in named if argument.arg not in ("self", "cls")]
    for statement in found.statements():
        edits = [*_of_statement(file, statement)]
        for node in _expressions(statement):
            edits += _of_expression(file, node, parameters)
        for edit in edits:
            if file.text[edit.start : edit.end] != edit.text:
                yield edit._replace(line=statement.lineno)


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    """A statement's own. Messages and annotations are left alone: no one could infer them."""
    if isinstance(node, ast.Raise | ast.Assert | ast.JoinedStr | ast.FunctionDef | ast.ClassDef):
        return
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt) and child is not getattr(node, "annotation", None):
            if isinstance(child, ast.expr):
                yield child
            yield from _expressions(child)


def _of_statement(file: SourceFile, node: ast.stmt) -> Iterator[Edit]:
    match node:
        case ast.Break() | ast.Continue():
            other = "continue" if isinstance(node, ast.Break) else "break"
            yield Edit(*file.span(node), other, "control flow")
        case ast.AugAssign(target, operator, value):
            yield from _between(file, target, value, _OPERATORS.get(type(operator)), "arithmetic")
            spelled = _OPERATORS.get(type(operator), ("%",))[0]
            yield from _between(file, target, value, (f"{spelled}=", "="), "assignment")
        case ast.If(test=ast.Name() | ast.Attribute() | ast.Call() as test):
            yield Edit(*file.span(test), f"not {file.text_of(test)}", "negation")
    for block in (getattr(node, "body", []), getattr(node, "orelse", [])):
        for inner in block if len(block) > 1 else ():
            yield from _removal(file, inner)


def _removal(file: SourceFile, node: ast.stmt) -> Iterator[Edit]:
    """Of a one-line call or update, which the code around it shows to be missing."""
    called = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    alone = file.lines[node.lineno - 1].strip() == file.text_of(node)
    if (called or isinstance(node, ast.AugAssign)) and alone:
        yield Edit(file.line_end(node.lineno - 1), file.line_end(node.lineno), "", "omission")


def _of_expression(file: SourceFile, node: ast.expr, parameters: list[str]) -> Iterator[Edit]:
    start, end = file.span(node)
    match node:
        case ast.Compare(left, [operator, *_], [right, *_]):
            yield from _between(file, left, right, _COMPARISONS[type(operator)], "comparison")
        case ast.BinOp(left, operator, right):
            yield from _between(file, left, right, _OPERATORS.get(type(operator)), "arithmetic")
        case ast.BoolOp(operator, [left, right, *_]):
            yield from _between(file, left, right, _OPERATORS[type(operator)], "logic")
        case ast.UnaryOp(ast.Not() | ast.USub()):
            yield Edit(start, end, re.sub(r"\A(not\s*|-)", "", file.text_of(node)), "negation")
        case ast.Constant(bool(value)):
            yield Edit(start, end, str(not value), "constant")
        case ast.Constant(int(value)) if file.text_of(node).isdecimal():
            for near in (value + 1, value - 1) if value else (1,):
                yield Edit(start, end, str(near), "constant")
        case ast.Name(name, ast.Load()) if name in parameters and len(parameters) > 1:
            yield Edit(start, end, parameters[parameters.index(name) - 1], "variable")
        case ast.IfExp(_, body, orelse):
            yield _swapped(file, body, orelse, "branches")
        case ast.Call(function, arguments, keywords):
            yield from _of_call(file, function, arguments, keywords)


def _of_call(
    file: SourceFile, function: ast.expr, arguments: list[ast.expr], keywords: list[ast.keyword]
) -> Iterator[Edit]:
    name = getattr(function, "id", None) or getattr(function, "attr", "")
    if name in _CONFUSED:
        end = file.span(function)[1]
        yield Edit(end - len(name), end, _CONFUSED[name], "wrong call")
    plain = not any(isinstance(argument, ast.Starred) for argument in arguments)
    if (
        len(arguments) > 1
        and plain
        and not name.endswith(("instance", "subclass", "attr", "super"))
    ):
        yield _swapped(file, arguments[-2], arguments[-1], "arguments")
    given = [*arguments, *(keyword.value for keyword in keywords)]
    if keywords and len(given) > 1:
        start, end = file.span(given[-2])[1], file.span(given[-1])[1]
        if re.match(r",\s*\w+=[^(]", file.text[start:end]):
            yield Edit(start, end, "", "omission")


def _between(
    file: SourceFile, left: ast.expr, right: ast.expr, spellings: tuple[str, ...] | None, kind: str
) -> Iterator[Edit]:
    start, end = file.span(left)[1], file.span(right)[0]
    gap = file.text[start:end]
    if spellings and "#" not in gap and (at := gap.find(spellings[0])) >= 0:
        for other in spellings[1:]:
            yield Edit(start + at, start + at + len(spellings[0]), other, kind)


def _swapped(file: SourceFile, left: ast.expr, right: ast.expr, kind: str) -> Edit:
    (start, middle), (resume, end) = file.span(left), file.span(right)
    text = file.text[resume:end] + file.text[middle:resume] + file.text[start:middle]
    return Edit(start, end, text, kind)
