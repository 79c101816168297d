"""A kubeconfig with the contexts of a whole fleet."""

import json
from concurrent.futures import ThreadPoolExecutor

import yaml

from olm_components.cluster.connection import Connection


def test_it_is_parsed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    names, file = [f"c{number}" for number in range(40)], tmp_path / "kubeconfig"

    def write(domain):
        config = {
            "clusters": [{"name": n, "cluster": {"server": f"http://{n}.{domain}"}} for n in names],
            "contexts": [{"name": n, "context": {"cluster": n}} for n in names],
        }
        file.write_text(json.dumps(config))

    parsed, load = [], yaml.safe_load
    monkeypatch.setattr(yaml, "safe_load", lambda stream: parsed.append(stream) or load(stream))
    for times, domain in enumerate(("one.invalid", "two.invalid"), 1):
        write(domain)
        with ThreadPoolExecutor(8) as pool:
            hosts = list(pool.map(lambda name: Connection(str(file), name).settings.host, names))
        assert (hosts, len(parsed)) == ([f"http://{name}.{domain}" for name in names], times)
