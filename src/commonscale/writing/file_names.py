"""Makes names for files from ids, which may hold any text."""

import re
from collections import Counter
from hashlib import sha256
from unicodedata import normalize

_MOST_CHARACTERS = 48  # of up to 4 bytes each, where a name may have 255 bytes
_DIGEST_LENGTH = 10
_WINDOWS_DEVICE = re.compile(r"(?i)con|prn|aux|nul|(com|lpt)\d")


def file_stems(keys: list[str]) -> list[str]:
    """Give each of some distinct keys a name that any system allows, and that none takes for another's.

    A name is the key's letters and digits. Where those are not enough, a digest of the key follows, and not a serial
    number, so that no name passes from one key to another between runs.
    """
    stems = ["-".join(re.findall(r"[^\W_]+", normalize("NFKC", key)))[:_MOST_CHARACTERS].strip("-") for key in keys]
    uses = Counter(map(_caseless, stems))
    return [
        stem
        if stem and uses[_caseless(stem)] == 1 and not _WINDOWS_DEVICE.fullmatch(stem)
        else f"{stem}_{sha256(key.encode()).hexdigest()[:_DIGEST_LENGTH]}"
        for key, stem in zip(keys, stems, strict=True)
    ]


def _caseless(stem: str) -> str:
    """Give the form in which Windows, which compares in upper case, or macOS would find two names the same."""
    return normalize("NFD", stem.upper().casefold())
