"""Decides in which file of a fleet a new pin is written, so that it stays in its layer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from olm_components.model.errors import InputError
from olm_components.model.wording import listed
from olm_components.stack.edit import Keys
from olm_components.stack.load import StackFile, read_layer
from olm_components.workflow.fleet.each import in_turn
from olm_components.workflow.workspace import Workspace

type Values = Mapping[Keys, str]


def layer_named(file: Path, stacks: Iterable[StackFile]) -> Path:
    """Return the file as the stacks that extend it name it. `base.yaml` is sought in stacks/."""
    layers = dict.fromkeys(layer for stack in stacks for layer in stack.files)
    given = (file, "stacks" / file, Path("stacks", f"{file}.yaml"))
    if not (found := next((each for each in given if each.is_file()), None)):
        raise InputError(file, None, "no such file")
    if not (layer := next((each for each in layers if each.samefile(found)), None)):
        raise InputError(found, None, "no stack extends this file")
    return layer


def takes_from(stack: StackFile, layer: Path, keys: Keys) -> bool:
    """Tell whether an operator's field in the stack would be what the layer says of it."""
    if layer not in stack.files or not (entry := stack.tree.get(*keys[:2])):
        return False
    # A null hides a value as well as another value does. A field that nobody gives could go in any
    # layer at which the operator exists.
    given = entry.value if isinstance(entry.value, dict) else {}
    origin = (given.get(keys[2]) or given["catalog"]).file
    return stack.files.index(origin) <= stack.files.index(layer)


def overridden(stack: StackFile, layer: Path) -> frozenset[str]:
    """Return the stack's operators whose version the layer has no say in."""
    names = stack.declaration.operators
    return frozenset(n for n in names if not takes_from(stack, layer, ("operators", n, "version")))


@dataclass
class Placement:
    values: dict[Path, dict[Keys, str]] = field(default_factory=dict)
    # One for each pin that could not stay in its layer.
    notes: list[str] = field(default_factory=list)

    def set(self, file: Path, keys: Keys, value: str) -> None:
        self.values.setdefault(file, {})[keys] = value


def place(
    stacks: Mapping[str, StackFile], wanted: Mapping[str, Values], into: Path | None
) -> Placement:
    """Find the edits that give each chosen stack its `wanted` values, and change no other stack.

    A value goes `into` the given layer, or else to the file that declares it now. A layer gets what
    most of its stacks want, and the rest get theirs in their own files.
    """
    homes = {
        (_home(stacks[name], keys, into), keys): None
        for name, values in wanted.items()
        for keys in values
    }
    placement = Placement()
    for layer, keys in homes:
        takers = {name: stack for name, stack in stacks.items() if takes_from(stack, layer, keys)}
        ends = {n: wanted.get(n, {}).get(keys, _value(each, keys)) for n, each in takers.items()}
        outside = [name for name in takers if name not in wanted]
        shared = None if outside else _prevailing(layer, keys, takers, ends)
        moves = shared is not None and any(wanted[name].get(keys) == shared for name in takers)
        if shared is not None and moves:
            placement.set(layer, keys, shared)
        odd = [
            n for n, each in takers.items() if ends[n] != (shared if moves else _value(each, keys))
        ]
        for name in odd:
            placement.set(takers[name].file, keys, ends[name])
        if odd := [name for name in odd if takers[name].file != layer]:
            why = f"{listed(outside)} would move too" if outside else "most want another"
            placement.notes.append(
                f"{keys[1]}: the {keys[2]} of {listed(odd)} goes in the stack's own file, "
                f"and not in {layer}, since {why}."
            )
    return placement


def _home(stack: StackFile, keys: Keys, into: Path | None) -> Path:
    return into if into and takes_from(stack, into, keys) else stack.tree.at(*keys).file


def _value(stack: StackFile, keys: Keys) -> str:
    return str(getattr(stack.declaration.operators[keys[1]], keys[2]))


def _prevailing(
    layer: Path, keys: Keys, takers: Mapping[str, StackFile], ends: Mapping[str, str]
) -> str:
    """Return what the layer is to say: what most want or, if it is a stack, what that wants."""
    if owner := next((name for name, stack in takers.items() if stack.file == layer), None):
        return ends[owner]
    now, votes = {_value(stack, keys) for stack in takers.values()}, Counter(ends.values())
    return max(votes, key=lambda value: (votes[value], value not in now))


def unused_pins(workspace: Workspace, only: Iterable[Path] | None = None) -> list[str]:
    """Return `overridden_pins` for the project as it is, unless a stack cannot be read."""
    stacks = in_turn(workspace.stacks(), workspace.load)
    return [] if stacks.errors else list(overridden_pins(stacks.results.values(), only=only))


def overridden_pins(
    stacks: Iterable[StackFile],
    unsaved: Mapping[Path, bytes] = {},
    only: Iterable[Path] | None = None,
) -> Iterator[str]:
    """Point out each version in a shared file, or in `only` these, that every stack overrides."""
    users: dict[Path, list[StackFile]] = {}
    for stack in stacks:
        for layer in stack.files:
            users.setdefault(layer, []).append(stack)
    among = None if only is None else set(only)
    for layer, extending in users.items():
        if any(each.file == layer for each in extending):
            continue
        if among is not None and layer.resolve() not in among:
            continue
        operators = read_layer(layer, extending[0].file.parent, unsaved.get(layer)).get("operators")
        for name in operators.value if operators and isinstance(operators.value, dict) else ():
            keys = "operators", name, "version"
            pin = operators.get(name, "version") if operators else None
            having = [each for each in extending if name in each.declaration.operators]
            if pin and having and not any(takes_from(each, layer, keys) for each in having):
                yield (
                    f"{layer}:{pin.line}: version {pin.value} of {name} has no effect: every stack "
                    f"overrides it ({listed(each.name for each in having)})."
                )
