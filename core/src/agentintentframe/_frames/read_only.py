"""Containers that frames can share."""

from typing import Any, NoReturn


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    """Raise `TypeError`, since a frame cannot be changed."""
    raise TypeError("A frame cannot be changed. Build another.")


class ReadOnlyDict(dict[str, Any]):
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),), self.__getstate__()


class ReadOnlyList(list[Any]):
    """Being fixed, it can be a key, so a criterion that holds one is bound only once."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
