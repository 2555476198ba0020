"""Text as a provider will take it: its size without a tokenizer, and its encoding."""


def byte_length(text: str) -> int:
    """The UTF-8 length, which no tokenizer's count exceeds."""
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))


def count_tokens(text: str) -> int:
    """Estimate a text's tokens, for any model: one for four bytes, and at least one a word."""
    by_size = (byte_length(text) + 3) // 4
    gaps = text.count(" ") + text.count("\n") + ("\t" in text and text.count("\t"))
    if gaps < by_size:  # too few for words to outnumber it
        return by_size
    return max(by_size, len(text.split()))


def encodable(text: str) -> str:
    """The text with any lone surrogate replaced, since no SDK or file can carry one."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def words_in(tokens: int) -> int:
    """Return about how many words fit in `tokens`, erring short, to state a limit in a prompt."""
    return max(1, tokens * 3 // 5)
