"""Reads a tool's code, so that a change to it during a wait is noticed."""

import ast
import inspect
import re
from collections.abc import Callable
from typing import Any


def normalized_source(function: Callable[..., Any]) -> str:
    """The function's code without decorators, docstring, comments or layout."""
    source = inspect.getsource(function)
    # Dedenting would break on, or change, a multi-line string inside a nested function.
    tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    node = next((node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)), None)
    if node is None:
        raise TypeError("not defined with def")
    node.decorator_list = []
    if ast.get_docstring(node) is not None:
        node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(node)


def secret_names(source: str) -> list[str]:
    """The secrets that the code names, so that a worker can scrub them before this tool has ever run there."""
    return re.findall(r"\.secret\('(\w+)'\)", source)
