"""A bundle or an installed CSV as the resolver sees it: what it provides and what it requires."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from olm_components.model import constraints
from olm_components.model.constraints import (
    ApiCondition,
    Cel,
    Compound,
    Condition,
    Label,
    PackageRange,
    Requirement,
)
from olm_components.model.versions import Range
from olm_components.planner.v0.resolution import cel
from olm_components.planner.v0.resolution.channels import version_of
from olm_components.planner.v0.resolution.values import Installed, UnresolvableError


class Offer:
    def __init__(self, csv: Installed) -> None:
        self.csv, self.name = csv, csv.name
        self.package = ""
        self.versions = [csv.version]
        self.labels: list[str] = []
        # A namespace has room for one holder of each: a package's name, or an API.
        self.claims: list[str | ApiCondition] = []
        self._deprecated = False
        for prop in csv.properties:
            try:
                match prop.type:
                    case "olm.gvk":
                        self.claims.append(constraints.api(prop.value))
                    case "olm.package":
                        self.package, version = constraints.texts(
                            prop.value, "packageName", "version"
                        )
                        self.claims.append(self.package)
                        self.versions.append(version)
                    case "olm.label":
                        self.labels += constraints.texts(prop.value, "label")
                    case "olm.deprecated":
                        self._deprecated = True
            except ValueError:
                continue  # OLM passes over what is provided in a form that it cannot read.

    @cached_property
    def defect(self) -> str:
        """Why OLM never selects it; empty if it may."""
        if self._deprecated:
            return "has the property olm.deprecated"
        if len(set(self.claims)) < len(self.claims):
            twice = Counter(self.claims).most_common(1)[0][0]
            return f"lists {twice} twice and conflicts with itself"
        return ""

    @cached_property
    def requirements(self) -> tuple[Requirement, ...]:
        try:
            found = constraints.requirements(self.csv.properties)
            for requirement in found:
                for rule in _rules(requirement.condition):
                    cel.compiled(rule)
        except ValueError as error:
            raise UnresolvableError(
                f"{self.name} has a requirement that OLM cannot read ({error}). That fails "
                "every resolution in which it is a candidate, so correct or remove the bundle."
            ) from None
        return found

    def meets(self, condition: Condition) -> bool:
        match condition:
            case ApiCondition():
                return condition in self.claims
            case PackageRange(package, wanted):
                versions = filter(None, map(version_of, self.versions))
                return package in self.claims and any(v in Range.parse(wanted) for v in versions)
            case Label(label):
                return label in self.labels
            case Cel(rule):
                return cel.compiled(rule)(self.csv.properties)
            case Compound("all", parts):
                return all(map(self.meets, parts))
            case Compound(operator, parts):
                return any(map(self.meets, parts)) == (operator == "any")


def _rules(condition: Condition) -> Iterator[str]:
    if isinstance(condition, Cel):
        yield condition.rule
    elif isinstance(condition, Compound):
        for part in condition.parts:
            yield from _rules(part)
