"""The lifecycle as data: each stage, what it can report, and the stage that follows.

Every outcome comes from a stage with nothing after it, reached through one of these two tables.
"""

from collections.abc import Mapping

FIRST_STAGE = "admit"

TRANSITIONS: Mapping[str, Mapping[str, str]] = {
    "admit": {"admitted": "resolve_context", "violations": "refuse"},
    "resolve_context": {"resolved": "dispatch", "stopped": "escalate"},
    "dispatch": {"dispatched": "build_prompt", "pending": "suspend", "stopped": "escalate"},
    "build_prompt": {"built": "invoke", "stopped": "escalate"},
    "invoke": {"answered": "validate", "pending": "suspend", "stopped": "escalate"},
    "validate": {
        "passed": "handoff",
        "retries left": "repair",
        "exhausted": "escalate",
        "stopped": "escalate",
    },
    "repair": {"corrected": "build_prompt"},
    "handoff": {},
    "refuse": {},
    "escalate": {},
    "suspend": {},
}

# What can reach a run while no stage is going, and the stage that then gives its outcome.
FROM_OUTSIDE: Mapping[str, str] = {
    "cancelled": "escalate",
    "lapsed": "escalate",
    "effect unknown": "suspend",
}
