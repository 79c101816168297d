"""The pytest plugin. It imports the rest of the harness only when a test asks for a cluster."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from olm_components.testing.cluster import OlmCluster
    from olm_components.testing.project import Project
    from olm_components.testing.session import Session
    from olm_components.testing.upgrade.traces import Traces
    from olm_components.testing.upgrade.upgrade import Upgrade

_SESSION: pytest.StashKey[Session] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("olm", "clusters with OLM").addoption
    add(
        "--olm-backend",
        choices=("sandbox", "k3s", "existing"),
        default="sandbox",
        help="Where tests run (default: sandbox).",
    )
    add("--olm-context", help="For existing: the kubeconfig context. It is never assumed.")
    add("--olm-registry", help="For existing: where to push images that the cluster can pull.")
    add("--olm-opm-image", help="For k3s and existing: the base of catalog images, or 'none'.")
    add("--olm-require-backend", action="store_true", help="Fail, not skip, if k3s cannot start.")
    add("--olm-keep", action="store_true", help="Leave clusters and namespaces for debugging.")
    add("--soak", action="store_true", help="Also run the long tests, marked soak.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "sandbox_only: needs the sandbox's simulated node")
    config.addinivalue_line("markers", "soak: a long test, run only with --soak")
    about = "olm_upgrade(catalog, package, bundle=...): the releases that olm_upgrade starts from"
    config.addinivalue_line("markers", about)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "olm_upgrade" in metafunc.fixturenames:
        from olm_components.testing.upgrade.cases import parameters

        marker = metafunc.definition.get_closest_marker("olm_upgrade")
        cases = parameters(marker, metafunc.config.rootpath)
        metafunc.parametrize("olm_upgrade", cases, indirect=True)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        if item.get_closest_marker("soak") and not config.getoption("--soak"):
            item.add_marker(pytest.mark.skip(reason="a long test: run it with --soak"))
        if item.get_closest_marker("sandbox_only") and config.option.olm_backend != "sandbox":
            item.add_marker(pytest.mark.skip(reason="needs the sandbox's simulated node"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    session = item.config.stash.get(_SESSION, None)
    if session and report.failed and report.when != "teardown":
        report.sections += session.failure_report(getattr(item, "fixturenames", ()))
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    if session := terminalreporter.config.stash.get(_SESSION, None):
        for line in session.kept:
            terminalreporter.write_line(line)


@pytest.fixture(scope="session")
def _olm_session(pytestconfig: pytest.Config) -> Session:
    from olm_components.testing.session import Session

    return pytestconfig.stash.setdefault(_SESSION, Session(pytestconfig))


@pytest.fixture(scope="session")
def olm_cluster(_olm_session: Session) -> Iterator[OlmCluster]:
    """A cluster with OLM ready, shared by the session's tests (one for each xdist worker)."""
    with _olm_session.cluster("olm_cluster") as cluster:
        cluster.install_olm()
        yield cluster


@pytest.fixture(scope="session")
def olm_v1_cluster(olm_cluster: OlmCluster) -> OlmCluster:
    """`olm_cluster` with OLM v1 beside v0. Where v1 cannot run, the test skips with the reason."""
    from olm_components.testing.cluster import UnavailableError

    try:
        olm_cluster.install_olm_v1()
    except UnavailableError as error:
        pytest.skip(str(error))
    return olm_cluster


@pytest.fixture
def bare_cluster(_olm_session: Session) -> Iterator[OlmCluster]:
    """A cluster without OLM, for this test alone."""
    if _olm_session.backend == "existing":
        pytest.skip("needs a fresh cluster, which the existing back end cannot make")
    with _olm_session.cluster("bare_cluster") as cluster:
        yield cluster


@pytest.fixture
def olm_namespace(olm_cluster: OlmCluster, _olm_session: Session) -> Iterator[str]:
    """The name of a new namespace, deleted afterwards. CRDs installed from it stay."""
    name = olm_cluster.olm.create_namespace()
    yield name
    if not _olm_session.keep:
        olm_cluster.olm.delete_namespace(name)


@pytest.fixture
def olm_project(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Project]:
    """A Pulumi project with throwaway state: on bare_cluster if the test has it, or olm_cluster."""
    from olm_components.testing.project import Project

    name = "bare_cluster" if "bare_cluster" in request.fixturenames else "olm_cluster"
    with Project(tmp_path_factory.mktemp("project"), request.getfixturevalue(name)) as project:
        yield project


@pytest.fixture(scope="session")
def _olm_traces(olm_cluster: OlmCluster) -> Traces:
    from olm_components.testing.upgrade.traces import Traces

    return Traces(olm_cluster)


@pytest.fixture
def olm_upgrade(
    request: pytest.FixtureRequest,
    olm_cluster: OlmCluster,
    _olm_session: Session,
    _olm_traces: Traces,
) -> Iterator[Upgrade]:
    """One of the released versions that the test's `olm_upgrade` marker names, to be upgraded."""
    from olm_components.testing.upgrade.upgrade import Upgrade

    # With --olm-keep a case stays until the next one needs its place.
    _olm_traces.remove()
    yield Upgrade(olm_cluster, request.param, _olm_traces)
    if not _olm_session.keep:
        _olm_traces.remove()
