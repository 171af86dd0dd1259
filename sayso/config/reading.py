"""Reads `sayso.yml`, and keeps the line of everything in it for errors."""

import difflib
import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from sayso.agent.errors import SetupError
from sayso.config import schema

Location = tuple[str | int, ...]
_MOST_VALUES = 100_000
_KEYS = sorted({name for section in schema.Section.__subclasses__() for name in section.model_fields})


class Document:
    def __init__(self, path: Path) -> None:
        self.path, self.faults = path, list[str]()
        self._lines: dict[Location, int] = {(): 1}
        try:
            root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
            content = {} if root is None else self._plain(root, ())
        except OSError as error:
            raise SetupError([f"SAYSO_APP: {path} cannot be read ({error.strerror})"]) from None
        except yaml.MarkedYAMLError as error:
            advice = '; write "@name" in quotes' if "'@'" in str(error.problem) else ""
            advice += "; indent with plain spaces" if re.search(r"\\t|not allowed here", str(error.problem)) else ""
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise SetupError([f"{path}:{line}: {error.problem}{advice}"]) from None
        except yaml.YAMLError:
            raise SetupError([f"{path} is not UTF-8 text; save it as UTF-8"]) from None
        except RecursionError:
            raise SetupError([f"{path} is nested too deeply, or refers to itself"]) from None
        try:
            self.content = schema.File.model_validate(content)
        except ValidationError as error:
            for problem in error.errors():
                self.fault(
                    problem["loc"], _unknown(problem["loc"]) if problem["type"] == "extra_forbidden" else problem["msg"]
                )
        if self.faults:
            raise SetupError(self.faults)

    def where(self, location: Location) -> str:
        known = next(location[:end] for end in range(len(location), -1, -1) if location[:end] in self._lines)
        return f"{self.path}:{self._lines[known]}"

    def fault(self, location: Location, problem: str) -> None:
        self.faults.append(f"{self.where(location)}: {'.'.join(map(str, location)) or 'the file'}: {problem}")

    def _plain(self, node: yaml.Node, location: Location) -> Any:
        self._lines.setdefault(location, node.start_mark.line + 1)
        if len(self._lines) > _MOST_VALUES:
            raise SetupError([f"{self.path} has more than {_MOST_VALUES:,} values, which is the limit"])
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            # These go to the model's API, whose types Sayso does not know, so they keep YAML's.
            is_option = location[2:3] == ("model_options",) and node.style is None
            return yaml.safe_load(node.value) if is_option and re.fullmatch(r"[-+\w.~]*", node.value) else node.value
        inherited, own = dict[str, Any](), dict[str, Any]()
        for key, value in node.value:
            inner = (*location, name := str(key.value))
            self._lines[inner] = key.start_mark.line + 1
            if name in own:
                self.fault(inner, "appears twice")
            if name == "<<" and isinstance(value, yaml.MappingNode):
                inherited |= self._plain(value, location)
            elif not _is_null(value):
                own[name] = self._plain(value, inner)
        return inherited | own


def _is_null(node: yaml.Node) -> bool:
    """An empty value is not counted, since a `when:` that was left blank must not come to mean always."""
    return isinstance(node, yaml.ScalarNode) and node.style is None and node.value in ("null", "~")


def _unknown(location: Location) -> str:
    close = difflib.get_close_matches(str(location[-1]), [key for key in _KEYS if key != location[-1]], n=1)
    return "there is no such key here" + (f"; did you mean `{close[0]}`?" if close else "")
