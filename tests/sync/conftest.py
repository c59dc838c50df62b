import pytest


@pytest.fixture
def clone(machine):
    """Makes a clone of a project, with that as its origin: `clone(laptop, "desk")`."""

    def make(source, name):
        made = machine(name, init=False)
        made.run("clone", source.root, ".")
        made.run("config", "set", "user.name", name)
        return made

    return make
