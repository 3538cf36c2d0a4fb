"""Asks for a listener's consent before anything of theirs is stored."""

from dataclasses import replace

from earbench.listening.pages import ConsentPage
from earbench.listening.session.session import Sitting
from earbench.listening.session.store import Store


def with_consent(sitting: Sitting, text: str | None, store: Store | None) -> Sitting:
    """Open the sitting with a consent page, unless the study has none or the listener has agreed before.

    The answer and the wording are stored with the sitting. If the listener declines, `submit` raises
    `ConsentDeclined`, and no sitting is stored.
    """
    if text is None or (store and any(visit.get("consent") for visit in store.visits())):
        return sitting
    return replace(
        sitting, facts={**sitting.facts, "consent_text": text}, opening=[ConsentPage(text), *sitting.opening]
    )
