"""For random edits of our own bundles, the plan's verdict is what OLM then does."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.random_edits import pair
from tests.e2e.trial import Trial

pytestmark = [pytest.mark.soak, pytest.mark.sandbox_only, pytest.mark.usefixtures("in_process")]
BATCH = 25


@pytest.mark.parametrize("first", range(0, 200, BATCH))
def test_the_plan_and_olm_agree(olm_cluster, tmp_path, first):
    def judge(seed):
        old, new, edits = pair(seed)
        image = olm_cluster.publish([old, new], f"{old.package}:latest", inline=True)
        with Trial(olm_cluster, tmp_path, old.package, image, lambda own: [own]) as trial:
            assert trial.force(old) == ""
            verdicts = trial.judge(f"seed {seed}, {edits}", new)
        print(verdicts, flush=True)
        return verdicts

    with ThreadPoolExecutor(3) as pool:
        verdicts = list(pool.map(judge, range(first, first + BATCH)))
    assert [str(each) for each in verdicts if not each.agree] == []
    assert {bool(each.failure) for each in verdicts} == {True, False}
