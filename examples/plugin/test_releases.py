import pytest


@pytest.mark.olm_upgrade("catalog", "greeter", bundle="bundle")
def test_upgrade(olm_upgrade):
    olm_upgrade.install()
    olm_upgrade.upgrade()
    olm_upgrade.assert_examples_survive()
