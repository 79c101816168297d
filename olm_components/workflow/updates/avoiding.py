"""The versions that a stack's `avoid` entries rule out as pins."""

from collections.abc import Iterator

from olm_components.model.plan import Plan
from olm_components.planner.v0.pins import fits
from olm_components.stack.load import StackFile


def avoided(stack: StackFile, name: str, version: str) -> str:
    """Say where and why the stack avoids this version of an operator, or nothing if it does not."""
    entry = stack.declaration.operators.get(name)
    for index, each in enumerate(entry.avoid if entry else ()):
        if fits(version, each.version):
            node = stack.tree.at("operators", name, "avoid", index)
            reason = f": {each.reason.strip().rstrip('.')}" if each.reason else ""
            return f"{node.file}:{node.line} avoids it{reason}."
    return ""


def passed_through(stack: StackFile, plan: Plan) -> Iterator[str]:
    """Yield a note for each avoided version on the way: OLM goes on only once that is healthy."""
    for operator in plan.operators:
        for hop in operator.hops[:-1]:
            if why := avoided(stack, operator.name, hop.version):
                yield (
                    f"{operator.name}: The way to {operator.to} leads through {hop.version}, and "
                    f"{why} If it cannot get healthy, add `allowReinstall: {operator.to}` once "
                    "the upgrade has stopped there."
                )
