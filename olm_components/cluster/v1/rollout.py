"""Takes a ClusterExtension along its route: one exact pin for each hop, and ready in between.

The ClusterExtension is the only memory, so a run that was killed is simply planned again.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from olm_components.cluster import kinds
from olm_components.cluster.client import despite_conflicts, ignoring
from olm_components.cluster.v1 import installer, owned
from olm_components.cluster.v1.observe import find_extension
from olm_components.cluster.waiting import Run, error_of_lines
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.manifest import at
from olm_components.model.ownership import HEADING, OWNER, PROMPT, owner_of
from olm_components.model.v1.extension import exact
from olm_components.model.v1.observed import LiveExtension
from olm_components.model.v1.work import Route, Settings, Step
from olm_components.planner.v1.manifests import extension_manifest, extension_name, installer_name
from olm_components.planner.v1.status import trouble_of

_KIND = kinds.CLUSTER_EXTENSION


def annotate(run: Run, settings: Settings, marks: Mapping[str, str]) -> None:
    """Put the marks on an extension that needs nothing else, if it is the stack's."""
    live = find_extension(run.client, settings.package)
    if live and at(live, "metadata", "annotations", OWNER) == settings.owner:
        run.client.patch(
            _KIND, live["metadata"]["name"], None, {"metadata": {"annotations": marks}}
        )


@dataclass(frozen=True)
class Rollout:
    run: Run
    settings: Settings
    route: Route
    # More annotations for the ClusterExtension.
    marks: Mapping[str, str]

    def walk(self) -> None:
        client, steps, before = self.run.client, self.route.steps, self.route.start
        found = find_extension(client, self.settings.package)
        live = LiveExtension.read(found) if found else None
        name = live.name if live else extension_name(self.settings.package)
        if live is None:
            self._clear_the_ground(name)
        elif self._was_interrupted(live):
            self._wait(name, Step(before, live.version or "", offered=False))
        for number, step in enumerate(steps, 1):
            if step.csv != before:
                self.run.status(f"pinning {step.csv} ({number}/{len(steps)})")
            self._take(name, step, before)
            before = step.csv
        self.run.status(f"{before} is ready")

    def _clear_the_ground(self, name: str) -> None:
        """Make the namespace, and delete the record that an earlier install may have left."""
        client, namespace = self.run.client, self.settings.namespace
        if not client.get(kinds.NAMESPACE, namespace):
            with ignoring(409):
                client.create(kinds.NAMESPACE, {"metadata": {"name": namespace}})
        # With a namesake of another package, the record is that one's, and the write will fail.
        if not client.get(_KIND, name):
            owned.forget_release(client, name)

    def _was_interrupted(self, live: LiveExtension) -> bool:
        """Tell whether it is between two hops of this same route, and so has to get ready first."""
        end = self.route.steps[-1].csv
        arrived = live.installed and live.request.version == exact(live.installed.version)
        between = live.installed and live.installed.name == self.route.start != end
        return bool(arrived and between) and live.metadata.annotations.get(HEADING) == end

    def _take(self, name: str, step: Step, before: str) -> None:
        client, namespace = self.run.client, self.settings.namespace
        account = installer_name(self.settings.package)
        owned.keep_crds(client, name)
        if step.rights:
            installer.grant(client, account, namespace, step.rights, keep=True)
        owned.take_over(client, step.objects, name, namespace)
        despite_conflicts(lambda: self._pin(step, before))
        try:
            self._wait(name, step)
        finally:
            owned.keep_crds(client, name)
        if step.rights:
            installer.grant(client, account, namespace, step.rights, keep=False)
        if not step.preflight:
            despite_conflicts(lambda: self._pin(replace(step, preflight=True), step.csv))
            self._wait(name, step)

    def _pin(self, step: Step, before: str) -> None:
        """Write the pin, unless the extension is no longer where the plan saw it."""
        package = self.settings.package
        found = find_extension(self.run.client, package)
        live = LiveExtension.read(found) if found else None
        if live and (holder := owner_of(live)) not in ("", self.settings.owner):
            raise error_of_lines(f"{holder} has just taken ClusterExtension {live.name}")
        here = live.installed.name if live and live.installed else ""
        if here not in (before, step.csv) or (live and live.metadata.deletion_timestamp):
            raise error_of_lines(
                f"{package} is now at {here or 'no version'}, which is not where the plan saw it. "
                "Run `pulumi up` again, which plans from there."
            )
        manifest = extension_manifest(found, self.settings, step, self.route.account)
        # Any change makes v1 try at once, however long it has been backing off.
        own = {HEADING: self.route.steps[-1].csv, PROMPT: str(time.time())}
        manifest["metadata"]["annotations"] |= {**self.marks, **own}
        self.run.client.put(_KIND, manifest)

    def _wait(self, name: str, step: Step) -> None:
        """Wait until the step's bundle runs, deleting what it must remake once v1 fails on that."""
        client, namespace, selector = self.run.client, self.settings.namespace, owned.selector(name)
        in_the_way = list(step.remade)

        def trouble(watch: Watch) -> str:
            found = next((e for e in watch.objects(_KIND) if e["metadata"]["name"] == name), None)
            if found is None:
                raise error_of_lines(f"ClusterExtension {name} was deleted during its rollout")
            live = LiveExtension.read(found, deployments=watch.objects(kinds.DEPLOYMENT))
            if step.offered and live.progress.final:
                raise _refused(live, step)
            # Only now, when v1 has tried, is it certain not to put the old ones back.
            if in_the_way and any(w in live.progress.message for w in ("immutable", "roleRef")):
                while in_the_way:
                    target = in_the_way.pop()
                    client.delete(owned.KINDS[target.kind], target.name, target.namespace)
                annotate(self.run, self.settings, {PROMPT: str(time.time())})
            if not (live.installed and live.installed.name == step.csv):
                return f"installing {step.csv}. {live.progress.trouble}".strip(". ")
            if step.image and live.image not in ("", step.image):
                return f"installing {step.image}. {live.progress.trouble}".strip(". ")
            # The watch of the Deployments may be behind that of the extension.
            return trouble_of(live, step.offered) or trouble_of(
                replace(
                    live, deployments=tuple(client.list(kinds.DEPLOYMENT, namespace, selector))
                ),
                step.offered,
            )

        scopes = Scope(_KIND), Scope(kinds.DEPLOYMENT, namespace, selector)
        self.run.until(trouble, *scopes, causes=lambda: self.run.pod_troubles(namespace))


def _refused(live: LiveExtension, step: Step) -> Exception:
    lines = [f"OLM v1 refuses {step.csv}. {live.progress.trouble}"]
    if live.progress.reason == "Retrying":
        lines.append(
            "To turn its CRD preflight off for this hop, add "
            f"`accept: [{{code: v1-crd-refused, version: {step.version}}}]`."
        )
    return error_of_lines(*lines)
