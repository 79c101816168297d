"""One pod's life on the simulated node, in a thread of its own."""

import contextlib
import shutil
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from olm_components.cluster.client import ApiError, Client, Object
from olm_components.cluster.kinds import POD
from olm_components.testing.faults import Effect, Rule
from olm_components.testing.registry import bundle_repository, repository
from olm_components.testing.sandbox import processes
from olm_components.testing.sandbox.container import ConfigError, Container
from olm_components.testing.sandbox.control_plane import ControlPlane
from olm_components.testing.sandbox.images import Image, Images, PullError
from olm_components.testing.sandbox.pod_status import pod_status, running, terminated, waiting
from olm_components.testing.sandbox.workloads import (
    Workload,
    bundle_image,
    mapped_workload,
    real_workload,
)

NODE_NAME = "sandbox-node"
_TICK = 0.1

Exit = tuple[int, str]


@dataclass
class Host:
    """What the pods of a node share."""

    client: Client
    plane: ControlPlane
    images: Images
    rules: set[Rule]
    proxy: str


class Pod(threading.Thread):
    def __init__(self, host: Host, body: Object) -> None:
        super().__init__(daemon=True)
        self._host, self.body = host, body
        self.namespace, self.pod_name, self._uid = (
            body["metadata"][key] for key in ("namespace", "name", "uid")
        )
        self._folder = host.plane.folder / "pods" / self._uid
        self.log = self._folder / "log"
        self.deleted = threading.Event()
        self.labels: dict[str, str] = {}
        self.ready = False
        self.workload: Workload | None = None
        self._image_ids: dict[str, str] = {}
        self._restarts, self._last, self._reported = 0, dict[str, object](), dict[str, object]()

    def run(self) -> None:
        self._folder.mkdir(parents=True)
        self.log.touch()
        while not self.deleted.is_set():
            try:
                self._attempt()
            except PullError as error:
                self._report(waiting("ErrImagePull", str(error)), error.image)
            except ConfigError as error:
                self._report(waiting("CreateContainerConfigError", str(error)))
            except Exception as error:  # Whatever went wrong, the pod's status is where to say it.
                self._report(waiting("CreateContainerError", f"{type(error).__name__}: {error}"))
            self.deleted.wait(min(1 + self._restarts, 5))
        with contextlib.suppress(ApiError):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
            if "terminated" not in self._reported:
                self._report(terminated(137))
            self._host.client.delete(POD, self.pod_name, self.namespace, **options)
        shutil.rmtree(self._folder, ignore_errors=True)

    def local_port(self, port: int | str) -> int | None:
        """Return the loopback port of this pod's program, for a container port's number or name."""
        if not (self.ready and self.workload):
            return None
        if self.workload.port:
            return self.workload.port
        # A mapped program listens where its container says it does.
        spec, mapping = self._main_container()
        declared = spec.get("ports", []) if mapping else []
        numbers = [
            p["containerPort"] for p in declared if port in (p["containerPort"], p.get("name"))
        ]
        return numbers[0] if numbers else None

    def _attempt(self) -> None:
        self._bind()
        for container in self._containers("initContainers", "containers"):
            if self._rule("never-pull", container):
                raise PullError(container["image"], "not found")
        ended = self._run_container()
        if self.deleted.is_set():
            return
        policy = self.body["spec"]["restartPolicy"]
        if policy == "Never" or (policy == "OnFailure" and ended[0] == 0):
            self._report(terminated(*ended))
            self.deleted.wait()
        else:
            self._restarts, self._last = self._restarts + 1, terminated(*ended)
            self._report(waiting("CrashLoopBackOff", "back-off restarting failed container"))

    def _bind(self) -> None:
        if not self.body["spec"].get("nodeName"):
            binding = {"metadata": {"name": self.pod_name}, "target": {"name": NODE_NAME}}
            path = POD.path(self.namespace, self.pod_name)
            self._host.client.request("POST", f"{path}/binding", binding)
            self.body["spec"]["nodeName"] = NODE_NAME

    def _run_container(self) -> Exit:
        spec, mapping = self._main_container()
        root = self._folder / "root"
        shutil.rmtree(root, ignore_errors=True)
        (root / "tmp").mkdir(parents=True)
        container = Container(self._host.client, self.body, spec, root)
        if self._rule("crash", spec):
            return 1, "crashed, as the test asked"
        if (bundle := bundle_image(container)) and self._unpack_fails(bundle):
            return 1, "error loading manifests from directory: failed, as the test asked"
        if mapping:
            self.workload = mapped_workload(container, mapping.command)
        else:
            self.workload = real_workload(container, lambda image: self._pull(container, image))
        if self.workload:
            return self._run_program(container, self.workload, mapping)
        self._report(running())
        if self.body["spec"]["restartPolicy"] != "Always":
            return 0, ""
        while not self._interrupted(spec, mapping):
            self.deleted.wait(5 * _TICK)
        return 137, "killed"

    def _run_program(self, container: Container, workload: Workload, mapping: Rule | None) -> Exit:
        kubeconfig = container.root / "kubeconfig"
        kubeconfig.write_text(self._host.plane.kubeconfig_for(container.token(), self.namespace))
        env = container.environment() | workload.env
        env |= {"KUBECONFIG": str(kubeconfig), "TMPDIR": str(container.root / "tmp")}
        env |= {"GRPC_PROXY": self._host.proxy}
        self.log.write_bytes(b"")
        with contextlib.ExitStack() as stack:
            with _holding_8080() if workload.binds_8080 else contextlib.nullcontext():
                folder = mapping.folder if mapping else container.root
                process = processes.spawn(workload.command, self.log, env, folder, bool(mapping))
                stack.callback(processes.kill, process)
                # Not cut short by a deletion: the port must be held until the program has tried it.
                deadline = time.monotonic() + 30
                while workload.binds_8080 and process.poll() is None:
                    if b":8080" in self.log.read_bytes() or time.monotonic() > deadline:
                        break
                    time.sleep(_TICK)
            while process.poll() is None and not self._interrupted(container.spec, mapping):
                if not self.ready and (not workload.port or processes.listening(workload.port)):
                    self._report(running())
                self.deleted.wait(_TICK)
        code = process.returncode
        return code if code >= 0 else 128 - code, processes.last_lines(self.log) if code else ""

    def _interrupted(self, spec: Object, mapping: Rule | None) -> bool:
        remapped = self._main_container()[1] != mapping
        return self.deleted.is_set() or remapped or bool(self._rule("crash", spec))

    def _containers(self, *fields: str) -> list[Object]:
        return [container for field in fields for container in self.body["spec"].get(field, [])]

    def _main_container(self) -> tuple[Object, Rule | None]:
        """Pick the one container that runs: the one that a rule names, or else the first."""
        containers = self._containers("containers")
        for container in containers:
            if (mapping := self._rule("run", container)) or self._rule("crash", container):
                return container, mapping
        return containers[0], None

    def _rule(self, effect: Effect, container: Object) -> Rule | None:
        # OLM tells every container of an operator which CSV it belongs to.
        csv = {"name": "OPERATOR_CONDITION_NAME"}
        for rule in list(self._host.rules):
            if rule.effect == effect and (
                repository(rule.target) == repository(container["image"])
                or {**csv, "value": rule.target} in container.get("env", [])
            ):
                return rule
        return None

    def _unpack_fails(self, bundle: str) -> bool:
        targets = [rule.target for rule in list(self._host.rules) if rule.effect == "fail-unpack"]
        name = repository(bundle)
        return any(
            name == repository(target) or name.endswith(f"/{bundle_repository(target)}")
            for target in targets
        )

    def _pull(self, container: Container, image: str) -> Image:
        pulled = self._host.images.pull(image, container.docker_config())
        self._image_ids[image] = pulled.id
        return pulled

    def _report(self, state: Object, unpulled: str | None = None) -> None:
        self.ready = "running" in state
        if state == self._reported and not self._restarts:
            return
        status = pod_status(self.body, state, self._image_ids, self._restarts, self._last, unpulled)
        patch = {"metadata": {"uid": self._uid}, "status": status}
        # The pod may be gone, or another may have its name.
        with contextlib.suppress(ApiError):
            self._host.client.patch(POD, self.pod_name, self.namespace, patch, "status")
            self._reported = state


@contextlib.contextmanager
def _holding_8080() -> Iterator[None]:
    """Hold :8080, which OLM's programs try once on every interface and can do without."""
    with contextlib.ExitStack() as stack:
        # Sandboxes share the port. If anything else has it, that serves as well.
        with contextlib.suppress(OSError):
            stack.enter_context(socket.create_server((processes.LOOPBACK, 8080), reuse_port=True))
        yield
