"""Asks the API server about one operator's hops, on behalf of OLM."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError, Client, ignoring
from olm_components.cluster.dry_run import try_write
from olm_components.cluster.rights import account_may, account_user
from olm_components.model.dry_run import Answers, Right, Write
from olm_components.model.manifest import at

_ASKERS = 8


class Questions(NamedTuple):
    namespace: str
    writes: Sequence[Write]
    # The OperatorGroup's service account, and the rights that it may need.
    account: str
    rights: Collection[Right]


def ask(client: Client, questions: Mapping[str, Questions]) -> dict[str, Answers]:
    """Return the answers to each operator's questions. Nothing is written."""
    olm_user = cache(partial(_olm_user, client))

    def answer(asked: Questions, asking: ThreadPoolExecutor) -> Answers:
        def writer() -> str:
            return account_user(asked.namespace, asked.account) if asked.account else olm_user()

        exists = _exists(client, kinds.NAMESPACE, asked.namespace)
        attempt = partial(try_write, client, namespace_exists=exists, writer=writer)
        refusals = [each for each in asking.map(attempt, asked.writes) if each]
        if not asked.account:
            return Answers(refusals)
        missing = not _exists(client, kinds.SERVICE_ACCOUNT, asked.account, asked.namespace)
        may = partial(account_may, client, asked.namespace, asked.account)
        try:
            rights = dict(zip(asked.rights, asking.map(may, asked.rights), strict=True))
        except ApiError:
            rights = None
        return Answers(refusals, rights, missing)

    with ThreadPoolExecutor(_ASKERS) as asking, ThreadPoolExecutor(_ASKERS) as operators:
        answers = operators.map(partial(answer, asking=asking), questions.values())
        return dict(zip(questions, answers, strict=True))


def _exists(client: Client, kind: kinds.Kind, name: str, namespace: str | None = None) -> bool:
    """What we may not see counts as there. If it is not, the questions about it fail."""
    with ignoring(403):
        return client.get(kind, name, namespace) is not None
    return True


def _olm_user(client: Client) -> str:
    """Return the user as which OLM writes, or nothing where it runs outside the cluster."""
    with ignoring(403):
        for deployment in client.list(kinds.DEPLOYMENT, labels="app=catalog-operator"):
            account = at(deployment, "spec", "template", "spec", "serviceAccountName")
            return account_user(deployment["metadata"]["namespace"], account or "default")
    return ""
