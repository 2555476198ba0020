"""Tell a page's front matter from text that merely stands between two rules."""

import re

_OPENING = re.compile(r"[\ufeff\s]*+(---|\+\+\+)[ \t]*+(?:yaml)?(?:\r\n?|\n)")
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_YAML_KEY = re.compile(r"""["']?([\w$@][\w$@./-]*+(?:[ :][\w-]++){0,2})["']? *+:(?:\s|\Z)""")
_YAML_REST = re.compile(r"\s|#|-(?: |\Z)|[\]}]|\Z")  # what goes on from a key, or a comment
_TOML_KEY = re.compile(r"""\s*+(?:[\w."'-]++ *+=|\[\[?[\w."'-]++\]\]?\s*\Z)""")


def without_front_matter(document: str) -> str:
    """The document after its YAML or TOML front matter. One that has nothing else is kept whole."""
    opening = _OPENING.match(document)
    if opening is None:
        return document
    closings, fits = (("+++",), _is_toml) if opening[1] == "+++" else (("---", "..."), _is_yaml)
    lines: list[str] = []
    for line in _LINE.finditer(document, opening.end()):
        if line[1].rstrip() in closings:
            body = document[line.end() :]
            return body if body.strip() and fits(lines) else document
        lines.append(line[1])
    return document


def _is_toml(lines: list[str]) -> bool:
    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    return _TOML_KEY.match(first) is not None


def _is_yaml(lines: list[str]) -> bool:
    """A labelled sentence is valid YAML too, so some key must be a title or in lower case."""
    keys: list[str] = []
    for line in lines:
        if key := _YAML_KEY.match(line):
            keys.append(key[1])
        elif not (_YAML_REST.match(line) and (keys or line.strip()[:1] in ("", "#"))):
            return False
    return any(key[0].islower() or key.lower() == "title" for key in keys)
