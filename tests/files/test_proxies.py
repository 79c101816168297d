"""The choice of a proxy, as golang.org/x/net/http/httpproxy makes it. Nothing is dialled."""

import pytest
from urllib3.util import parse_url

from olm_components.files.network import HttpClient
from olm_components.files.proxies import Proxy, proxy_for
from olm_components.model.errors import OlmError
from tests.catalog.conftest import cache  # noqa: F401


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("192.0.2.0/24", "192.0.2.7:5000", True),
        ("a.invalid, 192.0.2.9/24", "192.0.2.7", True),
        ("192.0.2.0/30", "192.0.2.7", False),
        ("192.0.2.0/24", "a.invalid", False),
        ("2001:db8::/32", "[2001:db8::1]:5000", True),
        ("2001:db8::/32", "192.0.2.7", False),
        ("2001:db8:0::1", "[2001:db8::1]", True),
        ("[2001:db8::1]:5000", "[2001:db8::1]:5000", True),
        ("192.0.2.7:5000", "192.0.2.7:5000", True),
        ("192.0.2.7:5000", "192.0.2.7", False),
        ("a.invalid:443", "a.invalid", True),
        ("A.invalid", "b.a.invalid", True),
        ("a.invalid", "ba.invalid", False),
        ("*.a.invalid", "b.a.invalid", True),
        (".a.invalid", "b.a.invalid:5000", True),
        (".a.invalid", "a.invalid", False),
        ("b.invalid,*", "a.invalid", True),
        (",:80,[,a:b,192.0.2.7/99", "192.0.2.7", False),
        ("", "localhost:5000", True),
        ("", "[::1]", True),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    expected = None if direct else Proxy("http", "127.0.0.1", 3128, None)
    assert proxy_for(parse_url(f"https://{host}/v2/")) == expected


@pytest.mark.parametrize(
    ("proxy", "cause"),
    [
        ("socks5://me:hunter2@127.0.0.1:1", "names a SOCKS proxy"),
        ("ftp://me:hunter2@127.0.0.1:1", "names an unknown scheme"),
        ("http://me:hunter2/@127.0.0.1:1", "is not a URL"),
        ("http://localhost:1/hunter2@127.0.0.1:1", "is not a URL"),
    ],
)
def test_a_proxy_that_cannot_be_used_is_not_quoted(monkeypatch, proxy, cause):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(OlmError, match=f"HTTPS_PROXY {cause}") as raised:
        HttpClient().send("https://registry.invalid/v2/", {})
    assert "hunter2" not in str(raised.value)
