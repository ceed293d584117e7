"""The codes of notices, alarms and errors that the source can give, and the codes that tests name."""

import ast
import re
from dataclasses import dataclass
from itertools import product

from tests.support import ROOT

PACKAGES = ("api", "models_core", "services", "setpoint", "workers")
CODE = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class Call:
    """`owner` is what a caller of the enclosing function writes: its name, or for `__init__` its class's."""

    node: ast.Call
    module: ast.Module
    function: ast.FunctionDef | None
    owner: str | None


class Source:
    """Follows every argument that is called `code` back to the strings that it can hold."""

    def __init__(self, texts):
        self.calls, self.parameters, self.bases = {}, {}, {}
        for module in map(ast.parse, texts):
            self._visit(module, module, None, None, None)
        for name, bases in self.bases.items():
            for base in bases:
                self.parameters.setdefault(name, self.parameters.get(base, []))

    def _visit(self, node, module, cls, function, owner):
        if isinstance(node, ast.ClassDef):
            cls = node
            self.bases[node.name] = [ast.unparse(base) for base in node.bases]
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            function, owner = node, cls.name if node.name == "__init__" else node.name
            names = [each.arg for each in node.args.args if each.arg not in ("self", "cls")]
            if "code" in names or owner not in self.parameters:
                self.parameters[owner] = names
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            if name == "__init__" and cls and cls.bases:
                name = ast.unparse(cls.bases[0])
            self.calls.setdefault(name, []).append(Call(node, module, function, owner))
        for child in ast.iter_child_nodes(node):
            self._visit(child, module, cls, function, owner)

    def codes(self):
        return {code for name in self.calls for code in self._passed(name, "code") if CODE.fullmatch(code)}

    def _passed(self, callee, parameter):
        names = self.parameters.get(callee, [])
        for call in self.calls.get(callee, []):
            given = [each.value for each in call.node.keywords if each.arg == parameter]
            if parameter in names:
                given += call.node.args[names.index(parameter) :][:1]
            for argument in given:
                yield from self._values(argument, call)

    def _values(self, node, call):
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.IfExp():
                return [*self._values(node.body, call), *self._values(node.orelse, call)]
            case ast.JoinedStr():
                parts = (
                    self._values(
                        getattr(each, "value", each) if not isinstance(each, ast.Constant) else each, call
                    )
                    for each in node.values
                )
                return map("".join, product(*parts))
            case ast.Attribute(attr="code"):
                # Another notice's or error's, which is collected where it is first given.
                return []
            case ast.Name(id=name) if call.function and name in [
                each.arg for each in call.function.args.args
            ]:
                return self._passed(call.owner, name)
            case ast.Name(id=name) if values := _assigned(name, call):
                return [text for value in values for text in self._values(value, call)]
        return _listed(call.function) or _listed(call.module)


def _assigned(name, call):
    nodes = [*(ast.walk(call.function) if call.function else ()), *call.module.body]
    return [
        value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target, value in _pairs(node.targets[0], node.value)
        if getattr(target, "id", None) == name
    ]


def _pairs(target, value):
    both = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
    return zip(target.elts, value.elts, strict=False) if both else [(target, value)]


def _listed(scope):
    """The codes in a table of them: each is a key, or the first of a tuple, with a message beside it."""
    entries = []
    for node in ast.walk(scope) if scope else ():
        if isinstance(node, ast.Dict):
            entries += zip(node.keys, node.values, strict=True)
        elif isinstance(node, ast.Tuple) and node.elts:
            entries.append((node.elts[0], node))
    return [
        key.value
        for key, beside in entries
        if _is_text(key) and any(_is_text(each) and each.value.count(" ") > 1 for each in ast.walk(beside))
    ]


def _is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def texts_under(*folders):
    return [path.read_text(encoding="utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py")]


def named_in(texts):
    """Whole strings only. That a code is `not in` a result does not show that it can be provoked."""
    named = set()
    for module in map(ast.parse, texts):
        nodes = list(ast.walk(module))
        absent = {
            each.left
            for each in nodes
            if isinstance(each, ast.Compare) and isinstance(each.ops[0], ast.NotIn)
        }
        named |= {each.value for each in nodes if _is_text(each) and each not in absent}
    return named
