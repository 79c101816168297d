# What `pulumi package add` runs, from a clone of this repository or from its Git URL.
runtime:
  name: python
  options:
    virtualenv: venv
