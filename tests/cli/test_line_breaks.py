"""A catalog's text cannot start a line of olmctl's output."""

import json

import pytest

from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle

FORGED = "x\nforged=line\r\x1b[2K\u2028"
SPELLED = r"x\nforged=line\r\x1b[2K\u2028"


@pytest.mark.parametrize("output", ["text", "mapping"])
def test_an_image_stays_on_its_line(project, output):
    # A catalog's own list of images is checked, so only the embedded Deployment keeps the text.
    for file in project.catalog(bundle("app", "1.0.0", image=f"{FORGED}y")).rglob("*.json"):
        file.write_text(file.read_text().replace(json.dumps(f"{FORGED}y"), '"example.com/app:1"'))
    project.stack("dev", {"app": {}})
    lines = project.run("images", "dev", "--from", "empty", "-o", output).output.splitlines()
    assert [line.split()[-1] for line in lines if "forged" in line] == [f"{SPELLED}y"]


@pytest.fixture
def forged_channel(project):
    for file in project.catalog(bundle("app", "1.0.0", channels=["marked"])).rglob("*.json"):
        file.write_text(file.read_text().replace("marked", r"x\nforged"))
    return project


@pytest.mark.parametrize("entry", [{"channel": "none"}, {"version": "9.0.0"}])
def test_a_channel_stays_on_the_line_of_an_error(forged_channel, entry):
    with pytest.raises(OlmError) as caught:
        forged_channel.stack("dev", {"app": entry})
    (line,) = str(caught.value).splitlines()
    assert r"x\nforged" in line


def test_a_channel_stays_on_the_line_of_a_change(forged_channel):
    forged_channel.stack("dev", {"app": {}})
    (forged_channel.path / "stacks/dev.lock").unlink()
    lines = forged_channel.run("lock", "dev").output.splitlines()
    assert r"operator app: 1.0.0 (x\nforged, in app)" in lines
