"""Repeated ratings are explained by a column that plainly is a context, or asked about if they are the rule."""

import numpy as np
import polars as pl
import pytest
from helpers import run, scores

import commonscale

STUDY = (
    pl.DataFrame({"rater": ["Ann", "Bo", "Cy"]})
    .join(pl.DataFrame({"system": ["A", "B", "C", "D"]}), how="cross")
    .join(pl.DataFrame({"prompt": [1, 2, 3]}), how="cross")
    .with_columns(rating=np.random.default_rng(0).integers(1, 6, 36))
)
UNNAMED = STUDY.rename({"prompt": "scene"})


def kinds(source, **options):
    return [note.kind for note in commonscale.score(source, **options).notes]


def question(source, **options):
    with pytest.raises(commonscale.DataError) as raised:
        commonscale.score(source, **options)
    assert raised.value.message.kind == "unexplained_repeats"
    return raised.value.message


@pytest.mark.parametrize("header", ["prompt", "Prompt ID", "utterances", "question_id", "criteria"])
@pytest.mark.parametrize("raters", [True, False])
def test_a_plainly_named_column_is_taken(header, raters):
    rows = STUDY.rename({"prompt": header}).drop([] if raters else "rater")
    taken, named = commonscale.score(rows), commonscale.score(rows, context=header)
    assert taken.items.equals(named.items)
    assert taken.contexts.equals(named.contexts)
    assert taken.settings == named.settings
    (note,) = (note for note in taken.notes if note not in named.notes)
    assert note.endswith(f"To undo that, give ignore={header!r}.")
    assert "no_rater_column" not in [note.kind for note in taken.notes if header in note]


def test_prompts_that_are_lists_of_messages_are_taken_too():
    assert scores(STUDY.with_columns(prompt=pl.concat_list(pl.struct(text="prompt")))) == pytest.approx(scores(STUDY))


def test_it_can_be_undone():
    assert scores(STUDY, ignore="prompt", duplicates="mean") == scores(UNNAMED, duplicates="mean")


def test_two_columns_make_one_context_unless_they_say_the_same():
    rows = pl.concat([STUDY.with_columns(criterion=pl.lit(name), rating=pl.col("rating") + len(name)) for name in "ab"])
    rows = rows.with_columns(prompt_text=pl.format("Say {}", "prompt"))
    assert commonscale.score(rows).settings["context"] == ["prompt", "criterion"]
    assert scores(rows) == scores(rows, context=["prompt", "criterion"])


@pytest.mark.parametrize("raters", [True, False])
def test_a_column_that_tells_no_repeats_apart_changes_nothing(raters):
    rows = STUDY.with_columns(item=pl.format("{}{}", "system", "prompt")).drop([] if raters else "rater")
    rows = pl.concat([rows, rows.head(2)]).drop("system")
    assert commonscale.score(rows).items.equals(commonscale.score(rows.drop("prompt")).items)
    assert kinds(rows) == kinds(rows.drop("prompt"))


def test_a_question_that_each_judge_types_is_no_context():
    rows = pl.concat([STUDY.filter(prompt=1), STUDY.filter(prompt=2).head(1)]).drop("prompt")
    rows = rows.with_columns(question=pl.format("Why {}?", pl.int_range(pl.len())))
    assert scores(rows, duplicates="last") == scores(rows.drop("question"), duplicates="last")


def test_a_blank_in_the_column_loses_no_rating():
    rows = STUDY.with_columns(prompt=pl.col("prompt").replace(3, None))
    result = commonscale.score(rows, method="mean")
    assert dict(result.contexts.select("context", "n").iter_rows()) == {"1": 12, "2": 12, "(blank)": 12}


def test_the_last_rating_is_that_of_each_context():
    revised = pl.concat([STUDY.with_columns(rating=pl.lit(1, pl.Int64)), STUDY])
    assert scores(revised, duplicates="last") == pytest.approx(scores(STUDY))


def test_the_column_is_not_mistaken_for_ids_or_marks():
    expected = scores(STUDY, method="mean")
    assert scores(STUDY.rename({"system": "llm"}), method="mean") == expected
    by_system = STUDY.pivot("rater", values="rating").select("prompt", pl.exclude("prompt"))
    assert scores(by_system.rename({"system": "entry"}), method="mean") == pytest.approx(expected)
    assert scores(by_system.with_columns(pl.format("p{}", "prompt")), method="mean", rows="items") == pytest.approx(
        expected
    )
    assert scores(STUDY.pivot("system", values="rating"), method="mean") == pytest.approx(expected)


def test_prompts_can_still_be_what_is_ranked():
    assert scores(STUDY.filter(system="A").drop("system")).keys() == {1, 2, 3}
    assert scores({"judge": ["Ann", "Bo"], "Prompt": [1, 2], "Oak": [3, 5]}).keys() == {"Prompt", "Oak"}


def test_unexplained_repeats_get_a_question_that_suggests_the_column():
    asked = question(UNNAMED.with_columns(lab=pl.col("rater") + "'s"))
    assert "If 'scene' says what each was rated on, give context='scene'." in asked
    assert all(f"duplicates={choice!r}" in asked for choice in ("keep", "mean", "last"))
    assert "name it with context=" in question(UNNAMED.drop("scene"))


@pytest.mark.parametrize("options", [{"context": "scene"}, *({"duplicates": way} for way in ("keep", "mean", "last"))])
def test_an_answer_settles_it(options):
    assert len(scores(UNNAMED, **options)) == 4


def test_a_doubled_file_and_a_few_revisions_are_not_asked_about():
    once = UNNAMED.filter(scene=1)
    assert scores(pl.concat([once, once])) == scores(once)
    assert "merged_repeats" in kinds(pl.concat([once, UNNAMED.filter(scene=2, rater="Ann")]))


def test_a_minority_who_gave_most_ratings_are_asked_about_but_one_who_votes_often_is_not():
    others = pl.concat(UNNAMED.filter(scene=1, rater="Ann").with_columns(rater=pl.lit(name)) for name in "VWXYZ")
    assert "the raters who gave most of the ratings" in question(pl.concat([UNNAMED, others]))
    assert "merged_repeats" in kinds(pl.concat([UNNAMED.with_columns(rater=pl.lit("Ann")), others]))


@pytest.mark.parametrize(("n_raters", "n_items"), [(3, 8000), (4000, 6)])
def test_a_large_source_is_asked_about_too(n_raters, n_items):
    scene, rater, item = np.indices((2, n_raters, n_items)).reshape(3, -1)
    assert "'scene'" in question({"scene": scene, "rater": rater, "item": item, "rating": 1 + (item + scene) % 5})


@pytest.mark.parametrize("rows", [STUDY, UNNAMED])
def test_live_scores_take_no_context_and_ask_nothing(rows):
    live = commonscale.Live(rows, method="mean")
    assert live.result().items["n"].to_list() == [3] * 4


def test_the_command_shows_the_context_and_words_the_question(tmp_path):
    STUDY.write_csv(tmp_path / "named.csv")
    shown = run("inspect", tmp_path / "named.csv")
    assert "3,prompt,context" in shown.stdout
    assert "3 contexts: '1', '2' and '3'" in shown.stdout + shown.stderr
    UNNAMED.write_parquet(tmp_path / "unnamed.parquet")
    assert "give --context scene" in run("score", tmp_path / "unnamed.parquet").stderr
