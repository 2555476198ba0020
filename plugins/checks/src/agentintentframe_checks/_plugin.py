"""The entry point. A check's module is imported when a frame first asks for it."""

import agentintentframe as aif

_MODULES = {
    "_json_answer": ["valid_json"],
    "_form": ["require_sections", "max_tokens", "min_tokens", "must_match"],
    "_content": [
        "must_include_phrases",
        "must_exclude_phrases",
        "must_exclude_patterns",
        "no_pii",
        "figures_in_artifacts",
    ],
    "_confidence": ["min_confidence", "max_assumptions"],
}


@aif.hookimpl
def aif_checks() -> dict[str, str]:
    return {
        name: f"{__package__}.{module}:{name}"
        for module, names in _MODULES.items()
        for name in names
    }
