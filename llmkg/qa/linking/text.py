"""How names and questions are cut into words, and reduced to what a match depends on."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each character counts as a word.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    r"\uf900-\ufaff\U00020000-\U0003ffff"
)
_ACCENTS = r"\u0300-\u036f\u0591-\u05bd\u064b-\u065f"
_MARKS = rf"{_ACCENTS}\u0900-\u0963\u0966-\u0dff\u3099\u309a"  # `\w` leaves out combining marks.
_LETTER = rf"[^\W_{_UNSPACED}]"
WORD = re.compile(
    r"(?:(?<![^\s(])-)?\d+(?:,\d{3})*(?:\.\d+)*(?!\w)"  # -1,200.5
    rf"|{_LETTER}+(?:[{_MARKS}]+{_LETTER}*)*(?:[+#]+(?!\w))?"  # C++ is not C.
    rf"|[{_UNSPACED}][{_MARKS}]*|&"
)
_IGNORED = re.compile(f"[{_ACCENTS},]")
_UNSPACED_WORD = re.compile(f"[{_UNSPACED}]")
# Letters that Unicode does not decompose, but that people type as plain ones.
_PLAIN = str.maketrans(
    dict(zip("øłđħ\u0131ð", "oldhid", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th", "&": "and"}
)
_NUMERAL = re.compile(r".*\d.*|x{0,3}(?:ix|iv|v?i{0,3})")


def fold(word: str) -> str:
    """Drop a word's case and accents."""
    if word.isascii() and word.isalnum():
        return word.lower()
    return _IGNORED.sub("", unicodedata.normalize("NFKD", word).casefold()).translate(_PLAIN)


def words_of(text: str) -> list[str]:
    if text.isascii() and text.replace(" ", "").isalnum():  # Most names, five times as fast.
        return text.lower().split()
    return [fold(word) for word in WORD.findall(text)]


def key_of(words: list[str]) -> str:
    """Join words so that "Spider-Man" meets "Spiderman", but "1-2" does not meet "12"."""
    if (key := "".join(words)).isalpha():
        return key
    key = ""
    for word in words:
        key += f" {word}" if key[-1:].isdigit() and word[:1].isdigit() else word
    return key


def is_numeral(word: str) -> bool:
    """Whether a word numbers something, so that any change to it names something else."""
    return _NUMERAL.fullmatch(word) is not None


def is_unspaced(word: str) -> bool:
    return _UNSPACED_WORD.match(word) is not None


def slips(word: str, letters: str) -> set[str]:
    """Give the words one letter away: one dropped, added, changed or swapped with the next."""
    near: set[str] = set()
    for cut in range(len(word) + 1):
        left, right = word[:cut], word[cut:]
        near.update((left + right[1:], left + right[1:2] + right[:1] + right[2:]))
        near.update(left + letter + rest for letter in letters for rest in (right, right[1:]))
    return near - {word}
