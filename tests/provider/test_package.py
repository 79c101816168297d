"""The package's schema, and the way from another language's inputs to Python's arguments."""

import asyncio
import inspect
import json
import re
from pathlib import Path

import msgspec
import pytest
from pulumi import Output
from pulumi.runtime import proto

import olm_components
from olm_components.model.errors import OlmError
from olm_components.model.v0.provider_inputs import Barrier
from olm_components.provider import wire
from olm_components.provider.arguments import Arguments
from olm_components.provider.engine import Cancellation, Engine
from olm_components.provider.package import COMPONENTS, FIELDS
from tests.api_server import UID
from tests.provider.support import Provider, _struct, urn_of


class Cluster:
    pass


CLUSTER = {wire.SIGNATURE: wire.RESOURCE, "urn": "cluster"}
OPERATOR = {"cluster": CLUSTER, "namespace": "a", "package": "a", "catalogName": "c"}


def secret(value):
    return {wire.SIGNATURE: wire.SECRET, "value": value}


def read(kind, given, **dependencies):
    return Arguments(kind, {"cluster": Cluster()}).read(
        COMPONENTS[kind].arguments, given, dependencies
    )


def test_every_component_is_offered():
    classes = (getattr(olm_components, name) for name in olm_components.__all__)
    assert {each.__name__ for each in classes if not issubclass(each, dict)} == COMPONENTS.keys()


@pytest.mark.parametrize("kind", COMPONENTS)
def test_the_arguments_are_the_constructors(kind):
    parameters = inspect.signature(getattr(olm_components, kind)).parameters.values()
    keywords = [p for p in parameters if p.kind is p.KEYWORD_ONLY and p.name != "opts"]
    names = {p.name for p in keywords}
    required = {p.name for p in keywords if p.default is p.empty}
    if kind == "Subscription":
        names |= {*olm_components.OperatorArgs.__annotations__, "catalog_name"}
        required |= {"package"}
    offered = COMPONENTS[kind].arguments
    assert offered.keys() == names
    assert {name for name in offered if offered[name].required} == required
    # What Python cannot take as an Output must not arrive as one.
    assert all(
        offered[p.name].plain for p in keywords if not re.search("Output", str(p.annotation))
    )


@pytest.mark.parametrize("struct", FIELDS)
def test_each_field_of_a_described_type_is_described(struct):
    assert {field.name for field in msgspec.structs.fields(struct)} == FIELDS[struct].keys()


def test_the_schema_has_every_type_that_it_refers_to(provider):
    text = provider.stub.GetSchema(proto.GetSchemaRequest()).schema
    schema = json.loads(text)
    defined = {(section, token) for section in ("types", "resources") for token in schema[section]}
    assert set(re.findall(r'"#/(types|resources)/(.*?)"', text)) <= defined
    config = schema["types"]["olm:index:SubscriptionConfig"]["properties"]
    assert config["env"]["items"] == {"$ref": "#/types/olm:index:EnvVar"}


def test_inputs_keep_what_pulumi_knows_about_them():
    async def check():
        config = {"env": [{"name": "A", "value": secret("b")}], "tolerations": [{"seconds": 3.0}]}
        later = {wire.SIGNATURE: wire.OUTPUT, "dependencies": ["urn:a"]}
        given = OPERATOR | {"config": config, "version": later, "timeout": 60.0}
        found = read("Subscription", given, namespace=["urn:b"])
        assert (found["catalog"], repr(found["timeout"])) == ("c", "60")
        settings = Output.from_input(found["config"])
        assert await settings.is_secret()
        assert repr((await settings.future())["tolerations"]) == "[{'seconds': 3}]"
        assert not await found["version"].is_known()
        for name, urn in (("version", "urn:a"), ("namespace", "urn:b")):
            assert [await each.urn.future() for each in await found[name].resources()] == [urn]
        kubeconfig = read("Cluster", {"kubeconfig": secret({"kind": "Config"})})["kubeconfig"]
        assert (await kubeconfig.future(), await kubeconfig.is_secret()) == (
            '{"kind": "Config"}',
            True,
        )

    asyncio.run(check())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"verison": "1"}, "unknown argument verison; did you mean version"),
        ({"namespace": None}, "namespace is required"),
        ({"catalogName": None}, "one of catalog and catalogName"),
        ({"catalog": CLUSTER}, "catalog must be a CatalogSource"),
        ({"catalog": "name"}, "catalog must be a CatalogSource"),
        ({"cluster": CLUSTER | {"urn": "other"}}, "Give no `provider` option"),
        ({"package": wire.UNKNOWN}, "package decides which resources there are"),
        ({"package": secret("a")}, "package cannot be a secret"),
        ({"alongside": [{"catalogName": "c"}]}, "package is required"),
        ({"alongside": ["db"]}, "alongside must be a list of objects"),
    ],
)
def test_a_wrong_argument_is_named(change, cause):
    with pytest.raises(OlmError, match=cause):
        read("Subscription", OPERATOR | change)


def test_a_secret_deep_in_the_inputs_stays_one_in_the_outputs(provider):
    inputs = {"clusterUid": UID, "secrets": {"token": secret("a")}}
    assert provider.create(urn_of(Barrier), inputs)["secrets"] == {"token": secret("a")}


def test_the_version_that_some_languages_add_is_no_change(provider):
    def changes(old, new):
        request = proto.DiffRequest(old_inputs=_struct(old), news=_struct(new))
        return provider.stub.DiffConfig(request).changes != proto.DiffResponse.DIFF_NONE

    own = {"version": provider.stub.GetPluginInfo(_struct({})).version}
    settings = {"kubeconfig": secret("a")}
    assert not changes(settings | own, settings)
    assert changes(settings | own, {"kubeconfig": secret("b")})
    assert changes(settings | {"version": "0.0.1"}, settings | own)


def test_a_rollout_is_cancelled_the_moment_that_its_engine_is_gone(server, monkeypatch):
    with Provider(server) as engine:
        # A proxy in the environment must not hide an engine on loopback.
        monkeypatch.setenv("grpc_proxy", f"http://{engine.address}")
        monkeypatch.setenv("no_grpc_proxy", "example.invalid")
        cancelled = Cancellation(Engine(engine.address))
        assert not cancelled.is_set()
    engine._server.wait_for_termination()
    assert cancelled.is_set()


def test_the_manuals_program_is_the_example():
    root = Path(__file__).parents[2]
    example = (root / "examples/typescript/index.ts").read_text()
    assert example in (root / "docs/languages.md").read_text()
