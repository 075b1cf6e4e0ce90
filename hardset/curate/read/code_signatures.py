"""Telling the model which names the tests will ask of its program, where the statement may not say."""

import ast
import re
from typing import Any

from hardset.curate.read.columns import structured
from hardset.verify.code import needs
from hardset.verify.code.tests import Tests

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SHOWN_DECORATORS = ("staticmethod", "classmethod", "property")


def with_signatures(tests: Tests, question: str, reference: str, test_info: Any) -> tuple[Tests, str | None]:
    """Return the tests with an entry point if one can be found, and starter code that declares what they use.

    A signature is from the reference program, else from KodCode's `test_info`. No body is shown, so the starter code
    never compiles, and cannot stand in for a function that the program lacks.
    """
    program = needs.parsed(reference) or ast.Module([], [])
    defined = {node.name: node for node in program.body if isinstance(node, _Definition)}
    source = "\n".join([tests.harness or "", *(case.input for case in tests.cases)])
    names = needs.names_of_the_program(source, frozenset(defined))
    if not tests.cases and "def check(" in source:  # it calls the program by the name `candidate`
        names = [tests.entry_point] if tests.entry_point else []
        if tests.entry_point not in defined and "Solution" in defined:
            names = ["Solution"]
    elif defined and tests.entry_point not in defined:
        entry_point = next((name for name in names if name in defined), tests.entry_point)
        tests = tests.model_copy(update={"entry_point": entry_point})
    declared, used = _declarations(test_info), set(re.findall(r"\w+", source)) | {tests.entry_point or ""}
    blocks, undeclared = [], []
    for name in sorted(names, key=lambda name: defined[name].lineno if name in defined else 0):
        if re.search(rf"\b(?:def {re.escape(name)} ?\(|class {re.escape(name)} ?[:(])", question):
            continue
        if name in defined:
            blocks.append("\n".join(_outline(defined[name], used)))
        elif name in declared:
            blocks.append(declared[name])
        elif name != tests.entry_point and not re.search(rf"\b{re.escape(name)}\b", question):
            undeclared.append(name)
    if undeclared:
        blocks.insert(0, f"# The tests also need: {', '.join(undeclared)}")
    return tests, "\n\n".join(blocks) or None


def _outline(node: _Definition, used: set[str]) -> list[str]:
    """List the first line of a function, or of a class and of those of its members that the tests may use."""
    if not isinstance(node, ast.ClassDef):
        decorators = [f"@{name}" for name in map(ast.unparse, node.decorator_list) if name in _SHOWN_DECORATORS]
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        return [*decorators, f"def {node.name}({ast.unparse(node.args)}){returns}:"]
    bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
    lines = [f"class {node.name}{bases}:"]
    for member in node.body:
        if isinstance(member, _Definition) and (member.name in used or member.name.endswith("__")):
            lines += [f"    {line}" for line in _outline(member, used)]
        elif isinstance(member, ast.AnnAssign):
            lines.append(f"    # {ast.unparse(member.target)}: {ast.unparse(member.annotation)}")
    return lines


def _declarations(test_info: Any) -> dict[str, str]:
    """Return the first line of each function that KodCode describes, by its name."""
    declared = {}
    entries = structured(test_info)
    for entry in entries if isinstance(entries, list) else [entries]:
        if not isinstance(entry, dict):
            continue
        name, declaration = entry.get("function_name"), str(entry.get("function_declaration") or "").strip()
        if found := re.match(r"def (\w+)", declaration):
            declared[found[1]] = declaration.removesuffix(":") + ":"
        elif name and isinstance(parameters := entry.get("parameter_list"), str):
            bracketed = parameters.strip() if parameters.strip().startswith("(") else f"({parameters})"
            declared[name] = f"def {name}{bracketed}:"
    return declared
