"""The one test for text that was decoded with the wrong encoding."""

import re

# Latin-1 and Windows-1252 show the bytes 0x80 to 0x9f differently.
_BYTE_OF = {chr(byte): byte for byte in range(0x80, 0x100)} | {
    shown: byte for byte in range(0x80, 0xA0) if (shown := bytes([byte]).decode("cp1252", "ignore"))
}
_TAIL = "[" + "".join(shown for shown, byte in _BYTE_OF.items() if byte < 0xC0) + "]"
_UTF8_AS_WESTERN = re.compile(f"(?:[Â-ß]{_TAIL}|[à-ï]{_TAIL}{{2}}|[ð-ô]{_TAIL}{{3}})+")
# What may rightly follow an accented letter, as in `Fuß“`, `CAFÉ®`, `café »` or Czech `těší`.
_AFTER_A_WORD = frozenset("\xa0\xad«»‹›‘’“”…–—†‡•·®™©°²³¹¼½¾šžŠŽ")  # noqa: RUF001
# Accents and curly quotes as Mac Roman and as a DOS code page show them.
_UTF8_AS_OTHER = re.compile(r"‚Ä[ôúùìî¶]|(?<=[a-z])√[©®°º∂§±≥≠ß]|ΓÇ[Öô£¥öª]|(?<=[a-z])├[⌐¿í╝╢ñ▒│º]")  # noqa: RUF001
# Windows-1252 has nothing for the last byte of a closing quote.
_CUT_SHORT = re.compile(f"â€(?!{_TAIL})")
_UNDECODED = re.compile("[\ufffd\udc80-\udcff]")


def wrongly_decoded(text: str, *, lost_bytes: bool = True) -> str | None:
    """The first characters that show a wrong decoding, such as `Ã©` for `é`.

    `lost_bytes` also counts the replacement character, which is right for a binary file.
    """
    if text.isascii():
        return None
    for match in _UTF8_AS_WESTERN.finditer(text):
        start, end = match.span()
        if _is_misread(match[0], text[max(0, start - 1) : start], text[end : end + 1]):
            return match[0]
    found = _UTF8_AS_OTHER.search(text) or (_UNDECODED.search(text) if lost_bytes else None)
    return found[0] if found else None


def rightly_decoded(text: str) -> bool:
    """Whether it has a character beyond ASCII that a wrong decoding of UTF-8 would not leave."""
    if text.isascii() or _UTF8_AS_OTHER.search(text):
        return False
    return not _UNDECODED.sub("", _UTF8_AS_WESTERN.sub("", _CUT_SHORT.sub("", text))).isascii()


def _is_misread(shown: str, before: str, after: str) -> bool:
    try:
        meant = bytes(_BYTE_OF[character] for character in shown).decode()
    except UnicodeDecodeError:
        return False
    if len(meant) > 2 or not _AFTER_A_WORD.issuperset(shown[1:]):
        return True
    # Such a capital is only right at the end of a word in capitals.
    if shown[0] in "ÂÃ":
        return after.islower() or not before.isupper()
    return before.islower() and shown[0].isupper()
