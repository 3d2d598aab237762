"""Read a YAML document into `Settings`, collecting every fault with its line."""

import difflib
import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import msgspec
import yaml

from spamd.config.agreement import disagreements
from spamd.config.mailboxes import imap_source
from spamd.config.recipients import address_key
from spamd.config.schema import Setting, all_settings
from spamd.config.settings import Settings

Fault = tuple[int, str]
_PASSWORD = re.compile(r"(://[^:/]*:).*@")
_NULL = "tag:yaml.org,2002:null"


def read_document(text: bytes, folder: Path) -> tuple[Settings, list[Fault]]:
    """The settings mean nothing unless the list of faults is empty."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        return Settings(), [_syntax_fault(error)]
    except yaml.reader.ReaderError as error:
        line = text.count(b"\n", 0, error.position) + 1
        return Settings(), [(line, f"not UTF-8 text: {error.reason}")]
    except (ValueError, OverflowError):
        return Settings(), [(1, "not valid YAML: a backslash escape stands for no character")]
    except RecursionError:
        return Settings(), [(1, "nested too deeply to be a configuration")]
    reader = _Reader(folder)
    settings = msgspec.convert(reader.section(root, "") if root else {}, Settings)
    reader.check_agreement(settings)
    return _ignoring_own_tag(settings), reader.faults


def _ignoring_own_tag(settings: Settings) -> Settings:
    """Or the model would learn its own verdicts from the subjects in Junk."""
    tag, training = " ".join((settings.headers.subject_tag or "").split()), settings.training
    if not tag or tag in training.ignore_subject_tags:
        return settings
    tags = (*training.ignore_subject_tags, tag)
    training = msgspec.structs.replace(training, ignore_subject_tags=tags)
    return msgspec.structs.replace(settings, training=training)


def _syntax_fault(error: yaml.MarkedYAMLError) -> Fault:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in (error.problem or ""):
        return line, "YAML allows no tab here; use spaces"
    if "'@'" in (error.problem or ""):
        return line, "a value that begins with @ must be in quotes; a domain needs no @"
    if "alias" in f"{error.context} {error.problem}":
        return line, "a value that begins with * must be in quotes"
    start = error.context_mark
    context = f" ({error.context} from line {start.line + 1})" if start else ""
    return line, f"not valid YAML: {error.problem}{context}"


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.faults: list[Fault] = []
        self._folder = folder
        self._settings = {setting.name: setting for setting in all_settings()}
        self._sections = {name.rpartition(".")[0] for name in self._settings} - {""}
        self._lines: dict[str, int] = {}
        self._invalid: set[str] = set()

    def section(self, node: yaml.Node, prefix: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if not isinstance(node, yaml.MappingNode):
            if hint := self._indent_hint(node, prefix.rstrip(".")):
                self._fault(node, hint)
            elif node.tag != _NULL:
                first = next(name for name in self._settings if name.startswith(prefix))
                self._fault(
                    node,
                    f"{prefix.rstrip('.') or 'the file'} must hold settings, such as "
                    f'"{first.removeprefix(prefix)}: ...", not {_shown(node)}',
                )
            return values
        for key_node, value_node in node.value:
            key = key_node.value.lower() if isinstance(key_node, yaml.ScalarNode) else "?"
            name = prefix + key
            if "." in key or not (name in self._settings or name in self._sections):
                self._fault(key_node, f"unknown setting {json.dumps(name)}{self._hint(name)}")
                continue
            if name in self._lines:
                self._fault(key_node, f"{name} is already set on line {self._lines[name]}")
            self._lines[name] = key_node.start_mark.line + 1
            if name in self._sections:
                values[key] = values.get(key, {}) | self.section(value_node, f"{name}.")
                continue
            setting = self._settings[name]
            try:
                is_table = get_origin(get_args(setting.type)[0]) is dict
                values[key] = (self._table if is_table else self._value)(setting, value_node)
            except (ValueError, yaml.YAMLError):
                self._invalid.add(name)
                self._fault(key_node, f"{name} must be {setting.expects}, not {_shown(value_node)}")
        return {key: value for key, value in values.items() if value != {}}

    def check_agreement(self, settings: Settings) -> None:
        for names, fault in disagreements(settings):
            if self._invalid.isdisjoint(names):
                self.faults.append((next(self._lines[n] for n in names if n in self._lines), fault))

    def _table(self, setting: Setting, node: yaml.Node) -> dict[str, Any]:
        """A setting whose keys are the user's own. Each line has its own fault."""
        if not (isinstance(node, yaml.MappingNode) or node.tag == _NULL):
            raise ValueError("not a mapping")
        key_type, value_type = get_args(get_args(setting.type)[0])
        table: dict[str, Any] = {}
        for key_node, value_node in node.value if node.tag != _NULL else ():
            try:
                key = address_key(msgspec.convert(_scalar(key_node), key_type))
                if key in table:
                    self._fault(key_node, f"{setting.name} has {key} twice")
                row = replace(setting, type=Annotated[value_type, key], check=None)
                table[key] = self._value(row, value_node)
                self._item(setting, table[key])
            except (ValueError, yaml.YAMLError):
                self._invalid.add(setting.name)
                line = f"{_shown(key_node)}: {_shown(value_node)}"
                self._fault(key_node, f"{setting.name} must be {setting.expects}; not {line}")
                table = {}
        return table

    def _value(self, setting: Setting, node: yaml.Node) -> Any:
        if get_origin(get_args(setting.type)[0]) is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            if (
                setting.quoted
                and node.tag != _NULL
                and not all(getattr(i, "style", None) for i in items)
            ):
                raise ValueError("YAML would take [SPAM] for a list")
            value: Any = [_scalar(item) for item in items if item.tag != _NULL]
        else:
            value = _scalar(node)
        try:
            value = msgspec.convert(value, setting.type, strict=False)
        except msgspec.ValidationError:
            # A choice in capitals; or a name, such as a group's, that YAML took for a number.
            if not isinstance(node, yaml.ScalarNode) or value is None:
                raise
            value = msgspec.convert(node.value.lower(), setting.type)
        if isinstance(value, tuple):
            return [self._item(setting, item) for item in value]
        return self._item(setting, value)

    def _item(self, setting: Setting, value: Any) -> Any:
        if setting.check:
            setting.check(value)
        if not setting.path or value is None or imap_source(value):
            return value
        if setting.addresses and "@" in value and "/" not in value:
            return value
        return os.path.join(self._folder, os.path.expanduser(value))

    def _indent_hint(self, node: yaml.Node, name: str) -> str:
        """For a setting that, without its indent, has the name of a section."""
        if name and isinstance(node, yaml.ScalarNode) and node.tag != _NULL:
            for other in self._settings:
                if other.endswith(f".{name}"):
                    return (
                        f'did you mean {other}? Then indent it below "{other.partition(".")[0]}:"'
                    )
        return ""

    def _hint(self, name: str) -> str:
        known = [*self._settings, *sorted(self._sections)]
        last = name.rpartition(".")[2]
        if name in known:
            return f'; write "{last}:" indented, on a line below its section'
        misplaced = [other for other in known if other.rpartition(".")[2] == last]
        close = misplaced or difflib.get_close_matches(name, known, n=1, cutoff=0.75)
        return f'; did you mean "{close[0]}"?' if close else ""

    def _fault(self, node: yaml.Node, text: str) -> None:
        self.faults.append((node.start_mark.line + 1, text))


def _scalar(node: yaml.Node) -> Any:
    if not isinstance(node, yaml.ScalarNode):
        raise ValueError("not a single value")
    node.value.encode()  # raises for half a surrogate pair
    try:
        return yaml.constructor.SafeConstructor().construct_object(node)
    except (LookupError, AttributeError):  # PyYAML on such as `!!bool maybe`
        raise ValueError("not what its tag says") from None


def _shown(node: yaml.Node) -> str:
    if isinstance(node, yaml.ScalarNode):
        return (
            json.dumps(_PASSWORD.sub(r"\1...@", node.value[:2000])[:80]) if node.value else "empty"
        )
    if isinstance(node, yaml.SequenceNode):
        return f"[{', '.join(_shown(n) if n.id == 'scalar' else '...' for n in node.value[:5])}]"
    return "a mapping"
