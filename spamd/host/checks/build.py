"""Is this the fast build?"""

from collections.abc import Iterator

from spamd.classify.build import HOW_TO_COMPILE, IS_COMPILED, NOT_COMPILED
from spamd.host.checks.finding import Finding, Installation


def check_build(_: Installation) -> Iterator[Finding]:
    if IS_COMPILED:
        yield Finding("ok", "spamd is compiled")
    else:
        yield Finding("note", NOT_COMPILED, HOW_TO_COMPILE)
