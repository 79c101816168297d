"""Small catalogs, and the real programs that readers are compared with."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from itertools import pairwise

import yaml

from olm_components.testing.sandbox.processes import free_port
from olm_components.testing.tools import tool


def blobs(package="demo", versions=("1.0.0", "1.1.0"), image="example.com/bundle"):
    names = [f"{package}.v{each}" for each in versions]
    entries = [{"name": names[0]}]
    entries += [{"name": new, "replaces": old} for old, new in pairwise(names)]
    return [
        {"schema": "olm.package", "name": package, "defaultChannel": "stable"},
        {"schema": "olm.channel", "package": package, "name": "stable", "entries": entries},
        *(
            {
                "schema": "olm.bundle",
                "package": package,
                "name": name,
                "image": f"{image}:{version}",
                "properties": [
                    {"type": "olm.package", "value": {"packageName": package, "version": version}}
                ],
            }
            for name, version in zip(names, versions, strict=True)
        ),
    ]


def as_json(documents):
    return "".join(json.dumps(each) + "\n" for each in documents)


def as_yaml(documents):
    return yaml.safe_dump_all(documents, explicit_start=True)


def manifests(each):
    return {n.split("/")[1]: text for n, text in each.files.items() if n.startswith("manifests/")}


def config_map(bundles, packages):
    objects = [json.loads(text) for each in bundles for text in manifests(each).values()]
    csvs = [each for each in objects if each["kind"] == "ClusterServiceVersion"]
    crds = {each["metadata"]["name"]: each for each in objects if each not in csvs}
    return {
        "customResourceDefinitions": yaml.safe_dump(list(crds.values())),
        "clusterServiceVersions": yaml.safe_dump(csvs),
        "packages": yaml.safe_dump(packages),
    }


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def opm(*arguments, cwd=None):
    return subprocess.run([tool("opm"), *arguments], capture_output=True, text=True, cwd=cwd)


@contextmanager
def listening(command):
    """Runs `command(port)`, and gives its address on loopback once it is up."""
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(each) for each in command(port)], **quiet) as process:
        try:
            deadline = time.monotonic() + 120
            while True:
                assert process.poll() is None, f"{process.args} ended"
                assert time.monotonic() < deadline
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def served(verb, *arguments):
    """The address of operator-registry's own server."""
    return listening(lambda port: [tool("glue"), verb, port, *arguments])


def facts(catalog):
    """What OLM's resolver sees, in no order."""
    found = {}
    for name, package in catalog.packages.items():
        found[name] = package.default_channel, package.deprecation
        for channel in package.channels.values():
            for entry in channel.entries:
                edges = entry.replaces, set(entry.skips), entry.skip_range, channel.deprecation
                found[name, channel.name, entry.name] = edges
        for bundle in package.bundles.values():
            properties = [json.dumps([p.type, p.value], sort_keys=True) for p in bundle.properties]
            found[name, bundle.name] = bundle.version, sorted(properties), bundle.deprecation
    return found
