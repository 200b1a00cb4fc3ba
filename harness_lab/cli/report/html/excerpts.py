"""Long texts within a limit. Their end and the part that differs are always kept."""

from harness_lab.core.values.differences import shared_opening


def abridged(text: str, limit: int) -> str:
    """The text must be masked already: half a key no longer looks like one."""
    if len(text) <= limit:
        return text
    kept = limit // 2
    return f"{text[:kept]} [… {len(text) - 2 * kept:,} characters left out …] {text[-kept:]}"


def pieces(text: str, other: str, limit: int) -> tuple[str, str, str]:
    """What comes before the part that `other` lacks, that part, and what follows it."""
    start = shared_opening(text, other)
    stop = len(text) - shared_opening(text[start:][::-1], other[start:][::-1])
    before, part, after = (
        abridged(t, limit) for t in (text[:start], text[start:stop], text[stop:])
    )
    return before, part, after
