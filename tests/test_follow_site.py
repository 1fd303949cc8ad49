"""The follower on tables shaped as Django makes them. Its rounds run in this process, and `score` is the reference."""

import sqlite3
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import by_item, run

import commonscale
from commonscale.cli.following import follow
from commonscale.database import Database
from commonscale.live.follow import audit, status
from commonscale.live.follow.follower import Follower
from commonscale.methods import DEFAULT_METHOD
from commonscale.signatures import chosen_method, reading_options

COLUMNS = {"rater": "user_id", "item": "film_id", "rating": "stars"}
VISIBLE = "SELECT r.* FROM review r JOIN auth_user u ON u.id = r.user_id WHERE u.is_active AND r.deleted_at IS NULL"
INSERT = "INSERT INTO review (user_id, film_id, stars, trust, created_at) VALUES"
BIG = 5_000_000_000  # ids beyond 32 bits
NEW_YEAR = "2026-01-01 00:00:00+00:00"


class Site:
    def __init__(self, url):
        self.url, self.is_sqlite = url, url.startswith("sqlite")
        key, stamp = ("integer", "datetime") if self.is_sqlite else ("bigserial", "timestamp with time zone")
        self.sql(
            f"CREATE TABLE auth_user (id {key} PRIMARY KEY, is_active boolean NOT NULL, last_login {stamp})",
            f"""CREATE TABLE review (id {key} PRIMARY KEY, user_id bigint NOT NULL REFERENCES auth_user (id),
                film_id bigint NOT NULL, stars smallint, trust real, created_at {stamp}, deleted_at {stamp})""",
            "CREATE INDEX review_user ON review (user_id)",
            f"CREATE TABLE film_genres (id {key} PRIMARY KEY, film_id bigint, genre_id bigint)",
        )

    def fill(self, n_users=60):
        """From 1,000 users on, there are enough ratings for the follower to redo single raters."""
        random = np.random.default_rng(0)
        quality, rows = random.normal(6, 1.2, 60), []
        for user in range(n_users):
            for film in random.choice(60, random.integers(3, 20), replace=False).tolist():
                stars = int(np.clip(round(quality[film] + random.normal(user % 3 - 1)), 1, 10))
                day = f"2025-{random.integers(1, 13):02}-15 12:00:00.25{random.choice(['+02:00', '-05:00'])}"
                rows.append(f"({BIG + user}, {BIG + film}, {stars}, {random.integers(4)}, '{day}')")
        users = ", ".join(f"({BIG + user}, true)" for user in range(n_users + 200))
        self.sql(f"INSERT INTO auth_user (id, is_active) VALUES {users}", f"{INSERT} {', '.join(rows)}")

    def sql(self, *statements):
        with closing(Database.at(self.url).connect(read_only=False)) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def follower(self, **options):
        options = {"method": DEFAULT_METHOD, **COLUMNS, **options}
        return Follower(self.url, "scores", chosen_method(options), reading_options(options))

    @contextmanager
    def following(self, **options):
        self.follower(**options).once(install=True)
        with self.follower(**options).polling() as poller:
            yield poller

    def status(self, *flags):
        done = CliRunner().invoke(follow, [self.url, "--into", "scores", "--status", *flags], catch_exceptions=False)
        return done.exit_code, done.output

    def assert_counts(self, query, **options):
        """Check that the right ratings count, and give what `score` makes of them."""
        items = commonscale.score(self.url, query=query, **COLUMNS | options).items
        assert dict(self.sql("SELECT item, n FROM scores")) == by_item(items, "n")
        return items

    def assert_scores(self, poller, query, **options):
        """One step must bring the right ratings and nearly the right scores, and a refit the very scores."""
        poller.step()
        expected = by_item(self.assert_counts(query, **options))
        assert dict(self.sql("SELECT item, score FROM scores")) == pytest.approx(expected, abs=0.09)
        poller.synchroniser.synchronise(refit=True)
        assert dict(self.sql("SELECT item, score FROM scores")) == pytest.approx(expected, abs=1e-4)


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path):
    if request.param == "postgres":
        return Site(request.getfixturevalue("postgres"))
    sqlite3.connect(tmp_path / "site.db").execute("PRAGMA journal_mode = WAL").connection.close()
    return Site(f"sqlite:///{tmp_path / 'site.db'}")


only_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


@pytest.mark.parametrize(
    "source",
    [
        {"query": VISIBLE},
        {"table": "visible"},
        {"table": "review", "where": "deleted_at IS NULL AND user_id IN (SELECT id FROM auth_user WHERE is_active)"},
    ],
    ids=["query", "view", "where"],
)
def test_soft_deletes_and_bans_arrive_in_one_round(site, source):
    site.fill(1000)
    site.sql(f"CREATE VIEW visible AS {VISIBLE}")
    with site.following(**source) as poller:
        for change in (
            f"UPDATE auth_user SET is_active = false WHERE id < {BIG + 3}",
            f"UPDATE auth_user SET is_active = true WHERE id = {BIG}",
        ):
            site.sql(change)
            poller.step()
            site.assert_counts(VISIBLE)
        site.sql(f"UPDATE review SET deleted_at = '{NEW_YEAR}' WHERE film_id = {BIG}")
        site.assert_scores(poller, VISIBLE)
    assert site.sql(f"SELECT * FROM scores WHERE item = {BIG}") == []


@pytest.mark.parametrize(
    "options",
    [
        {"min_item_ratings": 150, "min_rater_ratings": 5},
        {"weight": "trust", "time": "created_at", "half_life": "90d"},
    ],
    ids=["thresholds", "weights"],
)
def test_options_give_the_scores_of_score(site, options):
    site.fill(1300)
    with site.following(query=VISIBLE, **options) as poller:
        site.sql(
            f"{INSERT} ({BIG}, 1, 9, 2, '{NEW_YEAR}')",
            f"UPDATE review SET trust = 3, created_at = '{NEW_YEAR}' WHERE user_id = {BIG + 1}",
        )
        site.assert_scores(poller, VISIBLE, **options)


@only_sqlite
def test_a_minimum_that_no_item_has_reached_leaves_the_list_empty(site):
    site.fill(2)
    with site.following(table="review", min_item_ratings=3) as poller:
        assert site.sql("SELECT * FROM scores") == []
        site.sql(*(f"{INSERT} ({BIG + user}, 1, {user + 4}, 1, NULL)" for user in range(3)))
        poller.step()
        assert site.sql("SELECT item, n FROM scores") == [(1, 3)]


def test_labels(site):
    site.fill()
    query = "SELECT user_id, film_id, CASE WHEN stars > 6 THEN 'Up' ELSE 'Down' END AS stars FROM review"
    with site.following(query=query, labels={"up": 1, "down": 0}) as poller:
        site.sql(f"UPDATE review SET stars = 9 WHERE film_id = {BIG}")
        site.assert_scores(poller, query, labels={"up": 1, "down": 0})


def test_a_bad_weight_or_time_costs_only_its_row(site, caplog):
    site.fill()
    options = {"weight": "trust", "time": "created_at", "half_life": "1y"}
    with site.following(table="review", **options) as poller:
        cells = ["-1, '2025-01-01'", "NULL, '2025-01-01'", "1, NULL", "1, '9999-12-31'"]
        site.sql(*(f"{INSERT} ({BIG}, {film}, 5, {each})" for film, each in enumerate(cells)))
        site.assert_scores(poller, "SELECT * FROM review WHERE film_id > 9", **options)
    assert "2 rows whose weight" in caplog.text
    assert "2 rows whose time" in caplog.text


@only_sqlite
def test_a_half_life_that_fits_no_row_keeps_the_scores(site):
    site.fill()
    site.follower(table="review").once(install=False)
    with pytest.raises(commonscale.DataError, match="needs a unit"):
        site.follower(table="review", half_life="3").once(install=False)
    site.assert_counts("SELECT * FROM review")


def test_an_item_has_one_score_in_all_its_genres(site):
    site.fill()
    pairs = ", ".join(f"({BIG + film}, {genre})" for film in range(60) for genre in range(1 + film % 3))
    site.sql(f"INSERT INTO film_genres (film_id, genre_id) VALUES {pairs}")
    with site.following(query="SELECT r.*, genre_id FROM review r JOIN film_genres g USING (film_id)") as poller:
        site.sql(f"DELETE FROM film_genres WHERE film_id = {BIG + 1}")
        site.assert_scores(poller, f"SELECT * FROM review WHERE film_id <> {BIG + 1}")
    lists = site.sql(
        "SELECT genre_id, rank() OVER (PARTITION BY genre_id ORDER BY rank), item, score "
        "FROM scores JOIN film_genres ON film_id = item ORDER BY 1, 2"
    )
    assert len({(item, score) for _, _, item, score in lists}) == 59 < len(lists)
    last_genre = [score for genre, _, _, score in lists if genre == 2]
    assert last_genre == sorted(last_genre, reverse=True)


def test_a_campaign_is_discounted_and_reported_as_it_arrives(site, caplog):
    site.fill(1000)
    with site.following(query=VISIBLE) as poller:
        ((film, before),) = site.sql("SELECT item, score FROM scores ORDER BY rank DESC LIMIT 1")
        for first in range(BIG + 1000, BIG + 1090, 30):
            site.sql(f"{INSERT} {', '.join(f'({user}, {film}, 10, 1, NULL)' for user in range(first, first + 30))}")
            poller.step()
            assert site.sql(f"SELECT score FROM scores WHERE item = {film}")[0][0] == pytest.approx(before, abs=0.3)
        assert caplog.text.count(f"Some ratings of '{film}' look like a campaign") == 1
        assert "90 raters who rated nothing else" in site.status()[1]
        site.sql(f"UPDATE auth_user SET is_active = false WHERE id >= {BIG + 1000}")
        poller.step()
        assert "campaign" not in site.status()[1]


def test_the_audit_heals_what_no_trigger_logged(site, caplog, monkeypatch):
    monkeypatch.setattr(audit, "SHORTEST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(audit, "SHARE_OF_TIME", float("inf"))
    site.fill(1000)

    def run_audit(poller):
        poller.step()
        while not poller.synchroniser.audit.has_finished:
            time.sleep(0.01)

    with site.following(query=VISIBLE) as poller:
        site.sql(
            f"DELETE FROM review WHERE user_id = {BIG}",
            f"UPDATE review SET stars = 11 - stars WHERE user_id = {BIG + 1}",
            f"{INSERT} ({BIG + 1100}, 1, 5, 1, NULL)",
            "DELETE FROM commonscale_scores_log",
        )
        run_audit(poller)
        site.sql(f"UPDATE review SET stars = 1 WHERE user_id = {BIG + 2}")  # which the audit must not undo
        site.assert_scores(poller, VISIBLE)
        for _ in range(2):
            run_audit(poller)
        poller.step()
    assert caplog.text.count("The audit found") == 1
    assert "of 3 raters" in caplog.text


def test_status_fails_a_follower_that_is_dead_stuck_or_behind(site, monkeypatch):
    site.fill()
    with site.following(table="review") as poller:
        backend = poller.synchroniser.backend
        done = run("follow", site.url, "--into", "scores", "--status")
        assert (done.returncode, done.stdout.splitlines()[0]) == (0, "state: current"), done.stderr
        site.sql(f"{INSERT} ({BIG}, 1, 5, 1, NULL)")
        now = backend.now()
        for state, (at, as_of) in {"stuck": (now - 99, now - 99), "behind": (now, now - 99)}.items():
            backend.write_status({"heartbeat": {"at": at, "current_as_of": as_of}})
            code, said = site.status()
            assert (code, said.splitlines()[0]) == (1, f"state: {state}")
            assert "backlog: 1 change\n" in said
            assert site.status("--max-lag", "1000")[0] == 0
        monkeypatch.setattr(status, "HEARTBEAT_SECONDS", 0)
        poller.step()
        code, said = site.status()
        assert (code, said.splitlines()[2:]) == (0, ["lag: 0.0 s", "backlog: 0 changes", "last error: none"])
    deadline = time.monotonic() + 10  # the server frees the lock a moment after the connection ends
    while not site.status()[1].startswith("state: dead"):
        assert time.monotonic() < deadline
    assert site.status()[0] == 1


def test_status_shows_the_error_that_stopped_the_follower(site):
    site.fill()

    def follow_until_the_scores_are_dropped():
        with site.following(table="review") as poller:
            site.sql("DROP TABLE scores", f"{INSERT} ({BIG}, 1, 5, 1, NULL)")
            poller.step()

    with pytest.raises(commonscale.DataError, match="No follower has kept"):
        site.status()
    with pytest.raises(commonscale.DataError, match="is gone"):
        follow_until_the_scores_are_dropped()
    assert "UTC, The table 'scores' is gone" in site.status()[1]


def test_a_restart_with_other_options_scores_anew_or_refuses(site, caplog):
    site.fill()
    site.follower(table="review").once(install=True)
    with site.follower(table="review", weight="trust").polling() as poller:
        assert "Before: the defaults. Now: --weight trust." in caplog.text
        site.sql(f"UPDATE review SET trust = 9 WHERE user_id < {BIG + 9}")
        site.assert_scores(poller, "SELECT * FROM review", weight="trust")
    banning = site.follower(table="review", where="user_id IN (SELECT id FROM auth_user WHERE is_active)")
    with pytest.raises(commonscale.DataError, match="install"), banning.polling():
        pass
