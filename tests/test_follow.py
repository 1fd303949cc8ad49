"""The follower, as a process beside real databases."""

import random
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import pairwise
from threading import Event

import psycopg
import pytest
from helpers import COMMAND, by_item, run

import commonscale
from commonscale.core.ids import key_of
from commonscale.database import Database

SMALL = "(1, 1, 7), (1, 2, 5), (2, 1, 6), (2, 3, 9), (3, 2, 4), (3, 3, 8)"
INSERT = "INSERT INTO reviews (user_id, movie_id, stars) VALUES"


class Site:
    def __init__(self, url, folder):
        self.url, self.is_sqlite, self.output, self.processes = url, url.startswith("sqlite"), folder / "output", []
        self.names = ["--table", "reviews", "--into", "item_scores"]
        key = "integer" if self.is_sqlite else "serial"
        self.sql(f"CREATE TABLE reviews (id {key} PRIMARY KEY, user_id integer, movie_id integer, stars real)")

    def connect(self):
        return closing(Database.at(self.url).connect(read_only=False))

    def sql(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def fill(self):
        """With enough ratings for the follower to redo single raters."""
        self.sql(f"{INSERT} {str(commonscale.simulate('site', raters=1200, items=200).ratings.rows())[1:-1]}")

    def command(self, *flags, fails=False):
        done = run("follow", self.url, *self.names, *flags)
        assert done.returncode == 2 * fails, done.stderr
        assert "s3cr3t" not in done.stderr
        return done.stdout + done.stderr

    def start(self, *flags, wait=True):
        with self.output.open("w") as output:
            self.processes.append(subprocess.Popen([*COMMAND, "follow", self.url, *self.names, *flags], stderr=output))
        if wait:
            self.eventually(lambda: "Following." in self.output.read_text())
        return self.processes[-1]

    def eventually(self, holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline, self.output.read_text()
            time.sleep(0.05)

    def scores(self):
        return dict(self.sql("SELECT item, score FROM item_scores"))

    def becomes_a_batch_fit(self, where="1 = 1", **options):
        items = commonscale.score(self.url, query=f"SELECT * FROM reviews WHERE {where}", **options).items
        self.eventually(lambda: self.scores() == pytest.approx(by_item(items), abs=1e-5))
        self.eventually(lambda: dict(self.sql("SELECT item, n FROM item_scores")) == by_item(items, "n"))

    def schema(self):
        if self.is_sqlite:
            return self.sql("SELECT sql FROM sqlite_master")
        return self.sql(
            "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace "
            "UNION SELECT tgname FROM pg_trigger "
            "UNION SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1"
        )


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path):
    if request.param == "sqlite":
        sqlite3.connect(tmp_path / "site.db").close()
    url = f"sqlite:///{tmp_path / 'site.db'}" if request.param == "sqlite" else request.getfixturevalue("postgres")
    yield (site := Site(url, tmp_path))
    for process in site.processes:
        process.kill()
        process.wait()


only_postgres = pytest.mark.parametrize("site", ["postgres"], indirect=True)
only_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


def test_the_schema_changes_only_on_request_and_back(site, tmp_path):
    site.sql(f"{INSERT} {SMALL}")
    before = site.schema()
    assert "--install" in site.command(fails=True)
    assert "CREATE TRIGGER" in site.command("--print-sql", "--install")
    assert site.schema() == before
    site.command("--once", "--method", "bayesian", "--lower-is-better")
    site.becomes_a_batch_fit(method="bayesian", lower_is_better=True)
    assert "commonscale_item_scores" not in str(site.schema())
    for _ in range(2):
        site.command("--install")
    site.sql(f"{INSERT} (4, 4, 2)")
    site.command("--once")
    site.becomes_a_batch_fit()
    assert site.sql("SELECT * FROM commonscale_item_scores_log") == []
    site.command("--uninstall")
    assert site.schema() == before
    assert list(tmp_path.glob("*follower*")) == []


def test_every_kind_of_change_arrives(site):
    site.command("--install")
    follower = site.start()
    site.fill()
    for statement in (
        f"{INSERT} (9001, 9001, 3), (9001, 1, 4), (9001, 1, 9)",
        "UPDATE reviews SET stars = 1 WHERE user_id = 5",
        "UPDATE reviews SET user_id = 9002 WHERE user_id = 6",
        "UPDATE reviews SET movie_id = 9002 WHERE movie_id = 9001",
        "DELETE FROM reviews WHERE user_id = 9001",
        "REPLACE INTO reviews VALUES (1, 9003, 2, 5)"
        if site.is_sqlite
        else "UPDATE reviews SET stars = NULL WHERE id = 1",
    ):
        site.sql(statement)
        site.becomes_a_batch_fit()
    site.sql("DELETE FROM reviews" if site.is_sqlite else "TRUNCATE reviews")
    site.eventually(lambda: site.scores() == {})
    site.sql(f"{INSERT} {SMALL}")
    site.becomes_a_batch_fit()
    assert "Another follower" in site.command(fails=True)
    follower.send_signal(signal.SIGTERM)
    assert follower.wait(10) == 0


def test_bad_rows_are_skipped_and_reported(site):
    site.fill()
    site.sql(f"{INSERT} (NULL, 1, 5), (7, NULL, 5)")
    site.command("--install")
    site.start()
    site.sql(f"{INSERT} (8, 9001, 77), (8, 9002, 'Infinity'), (8, 9003, NULL), (8, 9004, 5)")
    site.becomes_a_batch_fit("movie_id NOT IN (9001, 9002)")
    site.sql(f"{INSERT} (8, 9005, 5)")
    site.becomes_a_batch_fit("movie_id NOT IN (9001, 9002)")
    said = site.output.read_text()
    assert "Skipped 2 rows without a rater or an item" in said
    assert (said.count("'9001'"), said.count("'9002'"), said.count("9003")) == (1, 1, 0)


def test_a_table_of_someone_else_is_left_alone(site):
    site.sql("CREATE TABLE item_scores (item integer PRIMARY KEY, score real)")
    site.sql("INSERT INTO item_scores VALUES (1, 2)")
    before = site.schema()
    for flag in ("--once", "--install", "--uninstall"):
        assert "not made by commonscale" in site.command(flag, fails=True)
    assert (site.scores(), site.schema()) == ({1: 2}, before)


def test_lost_triggers_stop_the_follower(site):
    site.command("--install")
    follower = site.start()
    site.sql("DROP TRIGGER commonscale_item_scores_update" + " ON reviews" * (not site.is_sqlite))
    assert follower.wait(20) == 2
    assert "--install" in site.output.read_text()


def test_odd_names_and_the_printed_sql(site):
    table, rater, into = 'a"; %s */ --', "Who's ? $body$ {x}", 'Top "10" %'
    quoted = [f'"{name.replace(chr(34), 2 * chr(34))}"' for name in (table, rater, into)]
    site.sql(f"CREATE TABLE {quoted[0]} ({quoted[1]} text, item varchar(9), rating integer)")
    site.names = ["--table", table, "--into", into, "--rater", rater, "--method", "mean"]
    script = run("follow", site.url, *site.names, "--print-sql").stdout
    with site.connect() as connection:
        (connection.executescript if site.is_sqlite else connection.execute)(script)
    site.start()
    site.sql(f"INSERT INTO {quoted[0]} VALUES ('j', '007', 3), ('j', '7', 4), ('k', 'O''Neil', 5)")
    expected = [("O'Neil", 5), ("7", 4), ("007", 3)]
    site.eventually(lambda: site.sql(f"SELECT item, score FROM {quoted[2]} ORDER BY rank") == expected)


@pytest.mark.parametrize("size", ["small", "large"])
def test_spellings_of_one_id_share_their_ratings_and_their_score(site, size):
    site.sql("DROP TABLE reviews")
    site.sql("CREATE TABLE reviews (user_id text, movie_id text, stars real)")
    site.fill() if size == "large" else site.sql(f"{INSERT} {SMALL}")
    cafe, decomposed = "Caf\xe9", "Cafe\u0301"
    site.sql(f"{INSERT} ('Zo\xeb', '{cafe}', 9), ('Zoe\u0308', '1', 2), ('2', '{decomposed}', 4), (' ', '1', 5)")
    site.command("--install")
    site.start()

    def is_a_batch_fit():
        items = commonscale.score(site.url, table="reviews").items
        expected = {key_of(item): (score, n) for item, score, n in items.select("item", "score", "n").rows()}
        spellings = {item for (item,) in site.sql("SELECT movie_id FROM reviews")}
        rows = site.sql("SELECT item, score, n FROM item_scores")
        return {item for item, *_ in rows} == spellings and all(
            (score, n) == pytest.approx(expected[key_of(item)], abs=1e-5) for item, score, n in rows
        )

    assert is_a_batch_fit()
    for statement in (
        "UPDATE reviews SET stars = 7 WHERE user_id = 'Zoe\u0308'",
        f"{INSERT} ('Zo\xeb', ' {cafe}', 3)",
        f"{INSERT} (' 3', 'O''Neil ', 6)",
        f"DELETE FROM reviews WHERE movie_id = '{cafe}'",
        f"UPDATE reviews SET movie_id = '{cafe}' WHERE movie_id = '{decomposed}'",
        "DELETE FROM reviews WHERE user_id = 'Zo\xeb'",
    ):
        site.sql(statement)
        site.eventually(is_a_batch_fit)


@only_sqlite
@pytest.mark.parametrize("declared", ["", "integer", "real", "text"])
def test_a_number_and_its_text_are_one_id(site, declared):
    site.sql(f"CREATE TABLE loose (rater {declared}, item {declared}, rating)")
    site.sql("INSERT INTO loose VALUES (1, 7, 2), ('1', '7', 4), (2, '7\xa0', 6), (2, 1.5, 1), (3, '1.5', 3)")
    site.names[1] = "loose"
    site.command("--once", "--method", "mean")
    joined = site.sql("SELECT score, n FROM loose JOIN item_scores USING (item) ORDER BY loose.rowid")
    assert joined == [(4.5, 2)] * 3 + [(2, 2)] * 2


@only_sqlite
def test_ids_of_any_type_can_be_joined(site):
    site.sql("CREATE TABLE loose (rater, item, rating)")
    site.sql("INSERT INTO loose VALUES (1, x'00ff', 3), (1, 7, '4,5'), (2, 'seven', 5), (2, 1.5, 2), (3, 7, 'good')")
    site.names[1] = "loose"
    assert "'good'" in site.command("--once", "--method", "mean")
    assert site.scores() == {b"\0\xff": 3, 7: 4.5, "seven": 5, 1.5: 2}


@only_postgres
def test_only_changed_rows_are_written_and_late_commits_count(site, postgres_server):
    site.fill()
    site.command("--install", "--method", "mean")
    site.start("--method", "mean")
    role = f"writer_{time.time_ns()}"
    site.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'w'; GRANT ALL ON reviews, reviews_id_seq TO {role}")
    before = site.sql("SELECT item, xmin::text FROM item_scores")
    with psycopg.connect(site.url.replace("owner:s3cr3t", f"{role}:w")) as slow:
        slow.execute(f"{INSERT} (5, 9001, 0.25)")
        site.sql(f"{INSERT} (6, 9002, 0.5)")
        site.eventually(lambda: 9002 in site.scores())
    site.becomes_a_batch_fit(method="mean")
    assert site.sql("SELECT item, xmin::text FROM item_scores WHERE item < 9000") == before


@only_postgres
def test_writes_to_a_partition_arrive(site):
    site.sql(
        "DROP TABLE reviews; CREATE TABLE reviews (user_id int, movie_id int, stars real) PARTITION BY LIST (stars)"
    )
    site.sql(
        "CREATE TABLE fives PARTITION OF reviews FOR VALUES IN (5); CREATE TABLE rest PARTITION OF reviews DEFAULT"
    )
    site.fill()
    site.command("--install")
    site.start()
    for statement in (
        "INSERT INTO fives VALUES (1, 9001, 5)",
        "UPDATE rest SET user_id = 9001 WHERE user_id = 2",
        "DELETE FROM rest WHERE user_id = 3",
    ):
        site.sql(statement)
        site.becomes_a_batch_fit()


def test_writers_kills_and_a_restart(site, request):
    site.fill()
    site.command("--install")
    follower, stop, rng = site.start(), Event(), random.Random(0)

    n_items = len(site.sql("SELECT item FROM item_scores WHERE n > 5"))

    def write(seed):
        rng, done = random.Random(seed), 0
        while not stop.is_set():
            rater, item, row, mark = rng.randrange(1500), rng.randrange(220), rng.randrange(15_000), rng.randint(1, 10)
            statements = [
                f"{INSERT} ({rater}, {item}, {mark})",
                f"UPDATE reviews SET stars = {mark} WHERE id = {row}",
                f"UPDATE reviews SET user_id = {rater}, movie_id = {item} WHERE id = {row}",
                f"DELETE FROM reviews WHERE id = {row}",
            ]
            with suppress(psycopg.OperationalError), site.connect() as connection:
                for statement in ("BEGIN", rng.choice(statements)):
                    connection.execute(statement)
                time.sleep(0 if site.is_sqlite else rng.random() / 50)
                connection.execute("ROLLBACK" if rng.random() < 0.1 else "COMMIT")
                done += 1
            time.sleep(0.01)
        return done

    def read():
        while not stop.is_set():
            with suppress(psycopg.OperationalError):
                rows = site.sql("SELECT rank, score FROM item_scores ORDER BY rank")
                assert len(rows) >= n_items
                for place, (better, worse) in enumerate(pairwise(rows), start=2):
                    assert worse[0] in (place, better[0])
                    assert worse[1] <= better[1] + 1e-5
            time.sleep(0.03)

    with ThreadPoolExecutor(4) as pool:
        writers, reader = [pool.submit(write, seed) for seed in range(3)], pool.submit(read)
        try:
            for kill in range(5):
                time.sleep(rng.random() * 1.5)
                follower.kill()
                follower.wait()
                follower = site.start(wait=kill % 2 == 0)
            if not site.is_sqlite:
                request.getfixturevalue("postgres_server").control("restart", "immediate")
            time.sleep(1.5)
        finally:
            stop.set()
    reader.result()
    assert sum(writer.result() for writer in writers) > 100
    site.becomes_a_batch_fit()
    assert follower.poll() is None
