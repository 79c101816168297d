"""Previews and olmctl on a live cluster, against a plain pulumi-kubernetes program."""

from benchmarks.measure import OLMCTL, Run, row
from benchmarks.stage import declare, project_on, pulumi, stage, timed
from olm_components.cluster import kinds
from olm_components.model.ownership import OWNER
from olm_components.testing.builder import bundle
from olm_components.testing.project import Project
from olm_components.testing.sandbox import Sandbox

PLAIN = """
import pulumi
import pulumi_kubernetes as k8s

options = pulumi.ResourceOptions(provider=k8s.Provider("cluster", context={context!r}))


def custom(kind, version, name, namespace, spec):
    k8s.apiextensions.CustomResource(
        name, api_version=f"operators.coreos.com/{{version}}", kind=kind,
        metadata={{"name": name, "namespace": namespace}}, spec=spec, opts=options,
    )


custom("CatalogSource", "v1alpha1", "c", "olm", {{"sourceType": "grpc"}})
for name in {names!r}:
    k8s.core.v1.Namespace(name, metadata={{"name": name}}, opts=options)
    custom("OperatorGroup", "v1", name, name, {{"targetNamespaces": [name]}})
    spec = {{"name": name, "source": "c", "sourceNamespace": "olm", "channel": "stable"}}
    custom("Subscription", "v1alpha1", name, name, spec | {{"installPlanApproval": "Manual"}})
"""
COMPONENTS = """
from olm_components import CatalogSource, Cluster, Subscription

cluster = Cluster("cluster", context={context!r})
catalog = CatalogSource("c", cluster=cluster, image={image!r})
for name in {names!r}:
    Subscription(
        name, cluster=cluster, namespace=name, target_namespaces=[name],
        package=name, catalog=catalog, version="1.0.0",
    )
"""


def against_plain(work: str, ours: Run, plain: Run, target: float | None = None) -> None:
    row(work, ours, f"plain program: {plain}", ours.seconds / plain.seconds, target)


def previews_of(projects: tuple[Project, Project], *options: str) -> tuple[Run, Run]:
    rounds = [[pulumi(project, "preview", *options) for project in projects] for _ in range(7)]
    ours, plain = map(min, zip(*rounds, strict=True))
    return ours, plain


def components(sandbox: Sandbox, image: str, names: list[str]) -> None:
    with project_on(sandbox) as own, project_on(sandbox) as plain:
        own.write_program(COMPONENTS.format(context=sandbox.context, image=image, names=names))
        plain.write_program(PLAIN.format(context=sandbox.context, names=names))
        work = f"`pulumi preview`, Python components, installs: {len(names)}"
        against_plain(work, *previews_of((own, plain)))


def at_rest(sandbox: Sandbox, project: Project, image: str, names: list[str]) -> None:
    declare(project, image, dict.fromkeys(names, "1.0.0"))
    project.up("--skip-preview", f"--parallel={len(names) + 8}")
    with project_on(sandbox) as plain:
        plain.write_program(PLAIN.format(context=sandbox.context, names=names))
        plain.up("--skip-preview")
        ours, theirs = previews_of((project, plain), "--expect-no-changes")
    work = f"nothing to change, operators: {len(names)}"
    against_plain(f"`pulumi preview`, {work}", ours, theirs, 1.25 if len(names) == 50 else None)
    for command in ("plan", "status"):
        against_plain(f"`{command}`, {work}", timed(project, OLMCTL, command, "test"), theirs)
    # What a stack manages is not imported.
    disowned = {"metadata": {"annotations": {OWNER: None}}}
    for name in names:
        sandbox.client.patch(kinds.SUBSCRIPTION, name, name, disowned)
    imported = timed(project, OLMCTL, "import", f"copy{len(names)}", "--context", sandbox.context)
    against_plain(f"`import`, operators: {len(names)}", imported, theirs)


def previews() -> None:
    names = [f"op{n}" for n in range(50)]
    with stage() as (sandbox, project):
        image = sandbox.publish([bundle(name, "1.0.0") for name in names], inline=True)
        for some in (names[:1], names):
            components(sandbox, image, some)
        for some in (names[:1], names):
            at_rest(sandbox, project, image, some)
