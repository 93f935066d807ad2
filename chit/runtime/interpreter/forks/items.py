"""The items of an `each`, from whatever its reference gives."""

import json
import os
from collections.abc import Callable
from typing import NamedTuple

from chit.analysis.facts.values import values
from chit.base.json_schema.types import JsonType
from chit.base.wording import describe
from chit.ir.program import Each
from chit.ir.template import InputRef, StepRef
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import failure
from chit.runtime.interpreter.templates import MISSING, file_paths, fill, output_at
from chit.runtime.record.events import Address
from chit.runtime.record.naming import step_name


class Item(NamedTuple):
    label: str
    value: Callable[[Frame], object]
    """As a branch sees it: a file has another path in each sandbox."""


def list_items(frame: Frame, step: Each, address: Address) -> list[Item]:
    items = _items(frame, step, address)
    if len(items) > step.max_items:
        raise failure(
            f"step {step_name(address)} has {len(items):,} items, and its `maxItems` is "
            f"{step.max_items:,}",
            "none was started; raise `maxItems` or shorten the list, and start a new run",
            is_final=True,
        )
    return items


def _items(frame: Frame, step: Each, address: Address) -> list[Item]:
    over = step.over
    if isinstance(over, InputRef) and isinstance(files := frame.inputs.get(over.name), list):
        return [_file(frame, path) for path in files]
    if isinstance(over, StepRef):
        value = output_at(frame, step.id, over)
        source = frame.outcomes.get(over.step) or frame.previous.get(over.step)
        if source and not source.ok and isinstance(values(frame.program)[over.step], JsonType):
            value = MISSING  # A report of why there is no list.
    else:
        value = fill((over,), frame, step.id, frame.lane.tree)
    if isinstance(value, str):
        value = [line.strip() for line in value.split("\n") if line.strip()]
    if value is MISSING or value is None:
        return []
    if not isinstance(value, list):
        raise failure(f"step {step_name(address)} needs a list, but `{over}` is {describe(value)}")
    return list(map(_plain, value))


def _plain(value: object) -> Item:
    label = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Item(label, lambda _: value)


def _file(frame: Frame, path: str) -> Item:
    label = os.path.relpath(path, frame.context.run.root)
    return Item(label, lambda branch: file_paths(branch, [path])[0])
