"""What can be asked of a result where items were rated in several contexts."""

import numpy as np
import polars as pl
import pytest

import commonscale


@pytest.fixture(scope="module")
def rows():
    """Three judges rate six systems on twelve prompts, of which the later ones are easier."""
    rater, item, prompt = np.indices((3, 6, 12)).reshape(3, -1)
    rating = 0.3 * item + 0.4 * prompt + np.random.default_rng(0).normal(0, 0.3, len(item))
    table = pl.DataFrame({"rater": rater, "item": item, "prompt": prompt, "rating": rating})
    return table.with_columns(rater=pl.format("Judge{}", "rater"), item=pl.format("S{}", "item"))


def test_explain_shows_what_a_context_took_off(rows):
    result = commonscale.score(rows, context="prompt")
    parts = result.explain("S5")
    assert parts["contribution"].sum() == pytest.approx(result.items["score"][0])
    assert parts.filter(context=11)["context_effect"].to_list() == pytest.approx([2.2] * 3, abs=0.2)
    assert result.criteria["score"].equals(result.outputs["score"])


@pytest.mark.parametrize(("dropped", "unit"), [([], "3 held-out raters"), (["rater"], "12 held-out contexts")])
def test_compare_pairs_items_within_a_context(rows, dropped, unit):
    found = commonscale.compare(rows.drop(dropped), context="prompt", folds=2)
    assert unit in found.verdict
    assert found.methods["accuracy"].min() > 0.85


def test_easy_contexts_get_a_note_only_where_the_method_ignores_them(rows):
    uneven = rows.filter((pl.col("item") != "S0") | (pl.col("prompt") > 9))

    def notes(table, method):
        return {note.kind: note.ids for note in commonscale.score(table, context="prompt", method=method).notes}

    assert notes(uneven, "mean") == {"few_contexts": {"item": ["S0"]}, "uneven_contexts": {"item": ["S0"]}}
    assert notes(uneven, "calibrated") == notes(rows, "mean") == {}


def test_one_judge_gets_intervals_from_the_contexts(rows):
    items = commonscale.score(rows.filter(rater="Judge0"), context="prompt", method="mean", bootstrap=30).items
    assert (items["high"] - items["low"]).min() > 0.8


def test_pages_speak_of_contexts(rows, tmp_path):
    result = commonscale.score(rows, context="prompt")
    result.report(tmp_path / "report.html", anonymous=True)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "rated in 12 contexts" in page
    assert "in an easy context, where marks are 2." in page
    assert "Judge0" not in page
    result.feedback(tmp_path / "feedback")
    assert "It comes from 3 reviews" in next(tmp_path.rglob("S0.html")).read_text("utf-8")


def test_a_plan_is_refused(rows):
    with pytest.raises(commonscale.OptionError, match="cannot choose the contexts"):
        commonscale.score(rows, context="prompt").plan(cut=2, reviews=3)


def test_a_campaign_is_found_on_its_own_item_and_context():
    rater, item, prompt = np.indices((20, 6, 4)).reshape(3, -1)
    rating = np.random.default_rng(0).integers(1, 4, len(item))
    honest = pl.DataFrame({"rater": rater, "item": item, "prompt": prompt, "rating": rating})
    fake = pl.DataFrame({"rater": np.arange(100, 140), "item": 4, "prompt": 2, "rating": 5}).cast(honest.schema)
    result = commonscale.score(pl.concat([honest, fake]), context="prompt")
    assert result.campaigns.select("item", "context", "n", "rest_n").rows() == [(4, 2, 40, 20)]
    assert result.explain(4).drop_nulls("reason")["context"].to_list() == [2] * 40
    assert [note.ids for note in result.notes if note.kind == "campaigns"] == [{"item": [4], "context": [2]}]


def test_columns_of_criteria_are_each_scored_over_the_contexts(rows):
    uneven = rows.filter((pl.col("item") != "S0") | (pl.col("prompt") > 9))
    both = commonscale.score(
        uneven.with_columns(style=pl.col("rating") + 1), context="prompt", rating=["rating", "style"]
    )
    alone = commonscale.score(uneven, context="prompt").items["score"]
    assert both.criteria.filter(criterion="rating")["score"].to_list() == pytest.approx(alone.to_list(), abs=1e-4)
