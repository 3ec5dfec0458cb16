"""Rewrites the lines that a change adds, so that a difference from upstream is no sign of a fault.

Each choice is drawn from the text that it is about. So a flawed delivery and its fix differ only
in the flaw. An overloaded operator can make a rewrite wrong: test the result.
"""

import ast
import re
from collections.abc import Iterable, Iterator

from forgerl_envs.keyed import Key
from forgerl_envs.repo.commits.reading import hunks
from forgerl_envs.repo.mutations import Edit
from forgerl_envs.repo.syntax import SourceFile

_REWRITTEN, _RENAMED, _PROSE_LEFT_OUT = 0.4, 0.6, 0.5
_MIRRORED = {ast.Lt: ">", ast.LtE: ">=", ast.Gt: "<", ast.GtE: "<=", ast.Eq: "==", ast.NotEq: "!="}
_OPPOSITE = {
    **{ast.Eq: "!=", ast.NotEq: "==", ast.Is: "is not", ast.IsNot: "is"},
    **{ast.In: "not in", ast.NotIn: "in"},
}
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Constant, ast.Subscript)
_NEW_NAMES = ("{}_", "the_{}", "new_{}", "{}_value", "cur_{}", "this_{}")


def restyled(before: str, after: str, key: Key) -> str:
    old, file = SourceFile(before), SourceFile(after)
    file = _if_valid(_without_some_prose(old, file, key), file)
    for edits in (_rewrites, _renamings):
        added = {n + 1 for hunk in hunks(old.lines, file.lines) for n in hunk.new}
        file = _if_valid(_edited(file.text, edits(file, added, key)), file)
    return file.text


def _if_valid(text: str, otherwise: SourceFile) -> SourceFile:
    return file if text != otherwise.text and (file := SourceFile(text)).tree.body else otherwise


def prose_lines(file: SourceFile) -> set[int]:
    """Blank lines, comments and docstrings, counted from 0."""
    statements = (n for n in ast.walk(file.tree) if isinstance(n, ast.Expr))
    texts = (n for n in statements if isinstance(getattr(n.value, "value", None), str))
    found = {at for n in texts for at in range(n.lineno - 1, n.end_lineno or n.lineno)}
    return found | {at for at, line in enumerate(file.lines) if line.strip()[:1] in ("", "#")}


def _without_some_prose(old: SourceFile, new: SourceFile, key: Key) -> str:
    was_prose, is_prose, lines = prose_lines(old), prose_lines(new), list(new.lines)
    for gone, come in reversed(hunks(old.lines, new.lines)):
        written = lines[come.start : come.stop]
        if was_prose.issuperset(gone) and is_prose.issuperset(come):
            if key.fold("prose", *written).chance(_PROSE_LEFT_OUT):
                lines[come.start : come.stop] = old.lines[gone.start : gone.stop]
        elif key.fold("comments").chance(_PROSE_LEFT_OUT):
            lines[come.start : come.stop] = [x for x in written if not x.strip().startswith("# ")]
    return "\n".join(lines)


def _edited(text: str, edits: Iterable[Edit]) -> str:
    """Of edits that overlap, the first wins."""
    pieces, at = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if edit.start >= at:
            pieces += [text[at : edit.start], edit.text]
            at = edit.end
    return "".join([*pieces, text[at:]])


def _added_nodes(node: ast.AST, added: set[int]) -> Iterator[ast.stmt | ast.expr]:
    """Those wholly on added lines. Before Python 3.12, the parts of an f-string have no place."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt | ast.expr):
            lines = range(child.lineno, (child.end_lineno or child.lineno) + 1)
            if added.isdisjoint(lines) or isinstance(child, ast.JoinedStr):
                continue
            if added.issuperset(lines):
                yield child
        yield from _added_nodes(child, added)


def _rewrites(file: SourceFile, added: set[int], key: Key) -> Iterator[Edit]:
    for node in _added_nodes(file.tree, added):
        draw = key.fold(type(node).__name__, *re.findall(r"\w+", file.text_of(node))[:3])
        if draw.chance(_REWRITTEN) and (text := _rewritten(file, node)):
            yield Edit(*file.span(node), text, "style")


def _rewritten(file: SourceFile, node: ast.stmt | ast.expr) -> str | None:
    text, indent = file.text_of, " " * node.col_offset
    starts_line = not file.lines[node.lineno - 1][: node.col_offset].strip(" ")
    match node:
        case ast.If(test, _, [*_, _]) if starts_line and text(node).startswith("if "):
            return _with_branches_swapped(file, node)
        case ast.Return(ast.Call() | ast.BinOp() | ast.BoolOp()) if starts_line:
            name = "result" if "result" not in file.text else "outcome"
            return f"{name} = {text(node).removeprefix('return').lstrip()}\n{indent}return {name}"
        case _ if node.lineno != node.end_lineno:
            return None
        case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub() as sign, ast.Constant() as step):
            return f"{name} = {name} {'+' if isinstance(sign, ast.Add) else '-'} {text(step)}"
        case ast.IfExp(test, body, orelse) if all(isinstance(n, _ATOMS) for n in (body, orelse)):
            return f"{text(orelse)} if {_negated(file, test)} else {text(body)}"
        case ast.Compare(left, [op], [right]) if type(op) in _MIRRORED:
            plain = isinstance(left, _ATOMS) and isinstance(right, ast.Constant | ast.Name)
            return f"{text(right)} {_MIRRORED[type(op)]} {text(left)}" if plain else None
        case ast.BoolOp(op, [one, other]) if all(map(_is_boolean, (one, other))):
            word = "and" if isinstance(op, ast.Or) else "or"
            return f"not ({_negated(file, one)} {word} {_negated(file, other)})"
    return None


def _is_boolean(node: ast.expr) -> bool:
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.Not)


def _negated(file: SourceFile, test: ast.expr) -> str:
    match test:
        case ast.UnaryOp(ast.Not(), operand) if isinstance(operand, _ATOMS):
            return file.text_of(operand)
        case ast.Compare(left, [op], [right]) if type(op) in _OPPOSITE:
            if isinstance(left, _ATOMS) and isinstance(right, (*_ATOMS, ast.Tuple)):
                return f"{file.text_of(left)} {_OPPOSITE[type(op)]} {file.text_of(right)}"
    return (
        f"not {file.text_of(test)}" if isinstance(test, _ATOMS) else f"not ({file.text_of(test)})"
    )


def _with_branches_swapped(file: SourceFile, node: ast.If) -> str | None:
    lines, otherwise = file.text_of(node).split("\n"), f"{' ' * node.col_offset}else:"
    plain = node.test.end_lineno == node.lineno and lines[0].endswith(":")
    if not plain or otherwise not in lines or node.orelse[0].col_offset == node.col_offset:
        return None
    at = lines.index(otherwise)
    return "\n".join(
        [f"if {_negated(file, node.test)}:", *lines[at + 1 :], otherwise, *lines[1:at]]
    )


def _renamings(file: SourceFile, added: set[int], key: Key) -> Iterator[Edit]:
    """Of the local variables that occur only on added lines."""
    for found in file.functions:
        if added.isdisjoint(range(found.first, found.last + 1)):
            continue
        nodes = list(ast.walk(found.node))
        names = [n for n in _added_nodes(found.node, added) if isinstance(n, ast.Name)]
        declared = (ast.ClassDef, ast.Global, ast.Nonlocal)
        if any(isinstance(n, declared) or getattr(n, "id", "") == "locals" for n in nodes):
            continue
        others = {getattr(n, "id", None) for n in set(nodes).difference(names)}
        others |= {getattr(n, field, None) for n in nodes for field in ("arg", "name", "asname")}
        for name in {n.id for n in names if isinstance(n.ctx, ast.Store)} - others:
            new = key.fold("name", name).choice(_NEW_NAMES).format(name)
            if len(name) > 2 and key.fold(name).chance(_RENAMED) and new not in file.text:
                yield from (Edit(*file.span(n), new, "name") for n in names if n.id == name)
