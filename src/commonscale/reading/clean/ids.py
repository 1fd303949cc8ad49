"""Cleans the ids. That is done on the distinct ones, so it costs clean data next to nothing."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.core.factorise import Factoriser, Keyed
from commonscale.core.formatting import count, listing, quoted
from commonscale.reading.clean.totals import named_as_summary, summarises
from commonscale.reading.parse.coded import Coded

_INVISIBLE = r"^[\s\u{feff}\u{200b}]+|[\s\u{feff}\u{200b}]+$"


def join_spellings(coded: Coded) -> None:
    """Spaces round an id, and the way its accents are stored, do not make it another."""
    for role, ids in coded.ids.items():
        if ids.dtype == pl.Struct:
            cleaned = pl.DataFrame([_cleaned(part) for part in ids.struct.unnest()]).to_struct(ids.name)
        else:
            cleaned = _cleaned(ids)
        if not cleaned.equals(ids):
            factoriser = Factoriser()
            coded.recode(role, factoriser.code(Keyed.of(cleaned)), factoriser.ids)


def _cleaned(ids: pl.Series) -> pl.Series:
    if ids.dtype != pl.String:
        return ids
    if _is_ascii(ids):
        return ids.str.strip_chars().fill_null("")
    return ids.str.replace_all(_INVISIBLE, "").str.normalize("NFC").fill_null("")


def drop_nameless(coded: Coded) -> None:
    for role in coded.ids:
        ids = coded.ids[role]
        parts = ids.struct.unnest().get_columns() if ids.dtype == pl.Struct else [ids]
        blank = np.all(
            [
                (part.is_null() | (part == "") if part.dtype == pl.String else part.is_null()).to_numpy()
                for part in parts
            ],
            axis=0,
        )
        if blank.any():
            coded.dropped["nameless"] += coded.drop(role, blank)


def drop_summaries(coded: Coded) -> Iterator[str]:
    """Drop a long table's totals and averages, and say where such a name proves to be a real one."""
    for role, other in (("rater", "item"), ("item", "rater")):
        if role not in coded.ids:
            continue
        for label in coded.ids[role].filter(named_as_summary(coded.ids[role])).head(20).to_list():
            whole, code = coded.whole(), coded.ids[role].to_list().index(label)
            suspect = whole.codes[role] == code
            rest = suspect | ~named_as_summary(coded.ids[role])[whole.codes[role]]
            partner = whole.codes.get(other, np.zeros(len(suspect), np.uint32))
            marks = pl.DataFrame({"suspect": suspect, "other": partner, "mark": whole.marks[0].astype(float)})
            if summarises(marks.filter(rest).fill_nan(None)) and (rest & ~suspect).any():
                coded.summaries.append(label)
                coded.dropped["summary"] += coded.drop(role, np.arange(len(coded.ids[role])) == code)
            else:
                yield f"{quoted(label)} was scored as one more {role}: its marks are no total or average of the others."


def near_duplicates(coded: Coded) -> Iterator[str]:
    for role, ids in coded.ids.items():
        if ids.dtype != pl.String:
            continue
        folded = (ids if _is_ascii(ids) else ids.str.normalize("NFKC")).str.to_lowercase().str.strip_chars(" .,;")
        folded = folded.str.replace_all("  ", " ", literal=True)
        if not folded.equals(ids) and (is_twin := folded.is_duplicated()).any():
            twins = pl.DataFrame({"id": ids, "folded": folded}).filter(is_twin).sort("folded", "id")["id"]
            yield (
                f"{count(len(twins), role)} differ only in letter case, width, spaces or a last dot, and were kept "
                f"apart: {listing(twins, len(twins), most=4)}. If they are the same, spell them alike."
            )


def _is_ascii(text: pl.Series) -> bool:
    return (text.str.len_bytes() == text.str.len_chars()).all()
