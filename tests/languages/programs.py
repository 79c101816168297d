"""The examples in other languages, each set up in a test's project as its user would."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from olm_components.provider.schema import package_schema
from olm_components.testing import tools
from tests.languages.tools import language_tools

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
# Under some other variables, `pulumi package add` would ask Pulumi's own service for hints.
NEEDED = re.compile(
    r"PATH|HOME|LANG|TMPDIR|KUBECONFIG|PYTHON.*|(PULUMI|OLM|XDG|PIP|UV|PYENV|NPM|NODE)_.*|GO[A-Z]+"
    r"|.*(CERT|CA_BUNDLE|PROXY).*",
    re.IGNORECASE,
)


class Program:
    """An example, with the site's name in place of `greeter` and `demo`."""

    language = "yaml"
    file = "Pulumi.yaml"

    def __init__(self, site):
        self.site, self.project, self.folder = site, site.project, site.project.folder
        self.python_settings = yaml.safe_load((self.folder / "Pulumi.yaml").read_text())
        self.python_settings["name"] = "operators"
        (self.folder / "__main__.py").unlink()
        for file in (ROOT / "examples" / self.language).iterdir():
            name = self.file if file.name == "Pulumi.yaml" else file.name
            self.project.write(name, self.renamed(file.read_text()))
        self.configure(**{key: self.python_settings[key] for key in ("plugins", "stackConfigDir")})
        env = {key: value for key, value in self.project.env.items() if NEEDED.fullmatch(key)}
        self.project.env = env | {"PULUMI_DISABLE_REGISTRY_RESOLVE": "true"}
        self.put_on_path(tools.tool("pulumi").parent)

    def put_on_path(self, folder):
        self.project.env["PATH"] = f"{folder}{os.pathsep}{self.project.env['PATH']}"

    def renamed(self, text):
        return text.replace("greeter", self.site.name).replace("demo", f"{self.site.name}c")

    @property
    def settings(self):
        return yaml.safe_load((self.folder / self.file).read_text())

    def configure(self, **changes):
        """Change the program's YAML. None removes a key."""
        merged = self.settings | changes
        self.project.write(self.file, {k: v for k, v in merged.items() if v is not None})

    def set(self, key, value, *options):
        self.project.pulumi("config", "set", *options, key, "--", value)

    def preview(self):
        return self.project.preview().output

    def up(self):
        return self.project.up("--skip-preview").output

    def run(self, *command, **env):
        done = subprocess.run(
            command, cwd=self.folder, env=self.project.env | env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def become_python(self, source):
        self.project.write("Pulumi.yaml", self.python_settings)
        self.project.write_program(self.renamed(source))


class Yaml(Program):
    def __init__(self, site):
        if os.environ.get("OLM_TEST_PULUMI") != "newest":
            pytest.skip("the YAML host and `pulumi package add` need OLM_TEST_PULUMI=newest")
        super().__init__(site)
        self.put_on_path(language_tools())


class Relayed(Program):
    """The YAML example, with relay.py in place of YAML's language host."""

    file = "program.yaml"

    def __init__(self, site):
        super().__init__(site)
        self.become_python((HERE / "relay.py").read_text())


class Inline(Program):
    """Runs through the Automation API, on an SDK from the generator that `package add` uses."""

    def generate(self, language):
        schema = self.project.write("schema.json", json.dumps(package_schema("0.1.0")))
        self.run(language_tools() / "generate", language, schema, "sdks/olm")

    def preview(self):
        return self._inline("preview")

    def up(self):
        return self._inline("up")

    def _inline(self, verb):
        result = self.project.start(*self.command, verb, self.project.stack).wait()
        assert result.status == 0, result.output
        return result.output


class TypeScript(Inline):
    language = "typescript"
    command = ("node", "inline.mjs")

    def __init__(self, site):
        super().__init__(site)
        self.generate("nodejs")
        shutil.copy(HERE / "inline.mjs", self.folder)
        self.run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "./sdks/olm")
        self.run("npm", "run", "--prefix", "sdks/olm", "postinstall")
        strict = ("--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext")
        self.run("node_modules/.bin/tsc", *strict, "index.ts")


class Go(Inline):
    language = "go"

    def __init__(self, site):
        super().__init__(site)
        self.generate("go")
        shutil.copy(HERE / "inline.go", self.folder / "main.go")
        go, sdk = tools.tool("go"), "example.com/pulumi-olm/sdk/go"
        self.run(go, "mod", "edit", f"-require={sdk}@v0.0.0", f"-replace={sdk}=./sdks/olm")
        # The flags and the cache are those of the harness's own builds, whose work is reused.
        cache = subprocess.run([go, "env", "GOCACHE"], capture_output=True, text=True).stdout
        flags = ("-mod=mod", "-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false")
        self.run(go, "build", *flags, "-ldflags=-s -w", "-o", "inline", ".", GOCACHE=cache.strip())
        self.command = (self.folder / "inline",)


def copy_of_this_repository(folder):
    """Return a Git repository with what a user's clone needs, as it is in the working tree."""
    ignored = shutil.ignore_patterns("__pycache__", "venv", ".runtime")
    for name in ("olm_components", "plugin"):
        shutil.copytree(ROOT / name, folder / name, ignore=ignored)
    for name in ("pyproject.toml", "requirements.lock", ".python-version", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", "."], [*identity, "commit", "--message=All"]):
        subprocess.run(["git", "-C", folder, *command], check=True, capture_output=True)
    return folder
