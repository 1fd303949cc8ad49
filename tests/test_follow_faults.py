"""What a site may do to its database under a follower. The rounds run in this process, and no audit helps them."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from commonscale.core.errors import DataError
from commonscale.database import Database
from commonscale.live.follow import synchroniser
from commonscale.live.follow.columns import Columns
from commonscale.live.follow.postgres import PostgresBackend
from commonscale.live.follow.source import Source
from commonscale.live.follow.sqlite import SQLiteBackend
from commonscale.live.follow.validator import RowValidator
from commonscale.reading.options import ReadingOptions
from commonscale.signatures import chosen_method

COLUMNS, TABLE = Columns("user_id", "movie_id", "stars"), Source("reviews")
REVIEWS = "CREATE TABLE reviews (user_id int, movie_id int, stars real)"
SMALL = "INSERT INTO reviews VALUES (1, 1, 7), (1, 2, 5), (2, 1, 6), (2, 3, 9), (3, 2, 4), (3, 3, 8)"
SHOP = f"""
    CREATE TABLE users (id int PRIMARY KEY, banned int); INSERT INTO users VALUES (1, 0), (2, 0), (3, 0);
    CREATE TABLE movies (id int PRIMARY KEY, hidden int, seller int REFERENCES users);
    INSERT INTO movies VALUES (1, 0, 3), (2, 0, 3), (3, 0, 1);
    CREATE TABLE bans (who int REFERENCES users);
    CREATE TABLE reviews (author int REFERENCES users, movie_id int REFERENCES movies, stars real); {SMALL}"""
JOINED = "SELECT r.author AS user_id, movie_id, stars FROM reviews r JOIN movies m ON m.id = r.movie_id"


class Site:
    """A database with one writer, whose session outlasts each migration, and a follower of the mean."""

    def __init__(self, url, resources):
        self.database, self.resources = Database.at(url), resources
        self.is_sqlite, self.writer = bool(self.database.path), self.connect()

    def connect(self):
        return self.resources.enter_context(closing(self.database.connect(read_only=False)))

    def sql(self, script):
        (self.writer.executescript if self.is_sqlite else self.writer.execute)(script)

    def rows(self, query):
        return self.writer.execute(query).fetchall()

    def open(self, source=TABLE):
        kind = SQLiteBackend if self.is_sqlite else PostgresBackend
        return kind(self.database, self.connect(), source, "item_scores", COLUMNS)

    def follow(self, source=TABLE, *, install=True):
        self.backend, options = self.open(source), ReadingOptions(scale=(1, 10))
        if install:
            self.backend.run(self.backend.install_statements())
        method = chosen_method({"method": "mean"})
        self.rounds = synchroniser.Synchroniser(
            self.backend, method, options, RowValidator(options), self.open(source).all_ratings, following=True
        )
        self.rounds.synchronise()

    def catch_up(self):
        self.rounds.check_installation()
        if self.backend.has_changes():
            self.rounds.synchronise()

    def assert_current(self, rows="reviews"):
        """The scores are the means that the database itself finds, and each joins to its item."""
        self.catch_up()
        means = f"SELECT movie_id, avg(stars) AS mean, count(*) AS n FROM {rows} GROUP BY movie_id"
        pairs = self.rows(f"SELECT score, s.n, m.mean, m.n FROM ({means}) m LEFT JOIN item_scores s ON item = movie_id")
        assert [pair[:2] for pair in pairs] == [pytest.approx(pair[2:]) for pair in pairs]
        assert self.rows("SELECT count(*) FROM item_scores") == [(len(pairs),)]

    def check(self, *statements, rows="reviews"):
        self.assert_current(rows)
        for statement in statements:
            self.sql(statement)
            self.assert_current(rows)

    def leftovers(self):
        names = (
            "SELECT name FROM sqlite_master"
            if self.is_sqlite
            else "SELECT relname FROM pg_class UNION SELECT tgname FROM pg_trigger UNION SELECT proname FROM pg_proc"
        )
        return [name for (name,) in self.rows(names) if "item_scores" in name]


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path, monkeypatch):
    monkeypatch.setattr(synchroniser, "ALWAYS_REFIT_BELOW", 1)  # so that a round reads only the logged raters
    sqlite3.connect(tmp_path / "site.db").close()
    url = f"sqlite:///{tmp_path / 'site.db'}" if request.param == "sqlite" else request.getfixturevalue("postgres")
    with ExitStack() as resources:
        yield Site(url, resources)


only_postgres = pytest.mark.parametrize("site", ["postgres"], indirect=True)
only_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


def watched(site):
    return {table.split('"')[-2]: rater for table, rater in site.backend.watched.items()}


@pytest.mark.parametrize("kind", ["view", "query"])
def test_changes_to_each_table_beneath_a_source_arrive(site, kind):
    query = f"{JOINED} JOIN users u ON u.id = r.author WHERE banned = 0 AND hidden = 0"
    where = "user_id NOT IN (SELECT who FROM bans) -- a comment"
    site.sql(f"{SHOP}; CREATE VIEW shown AS {query}")
    site.follow(Source("shown", where=where) if kind == "view" else Source(query=f"{query};", where=where))
    assert watched(site) == {"reviews": "author", "users": "id", "bans": "who", "movies": None}
    site.check(
        "UPDATE users SET banned = 1 WHERE id = 1",
        "UPDATE movies SET hidden = 1 WHERE id = 3",
        "INSERT INTO bans VALUES (2)",
        "UPDATE reviews SET stars = 1",
        "DELETE FROM bans; UPDATE movies SET hidden = 0",
        rows=f"(SELECT * FROM shown WHERE {where}\n) AS kept",
    )
    site.backend.write_status({"note": "it's 100%"})
    assert site.open().read_status() == {"note": "it's 100%"}
    site.backend.run(site.open().uninstall_statements())
    assert site.leftovers() == []


def test_a_user_who_is_joined_as_the_seller_is_not_taken_for_the_rater(site):
    site.sql(f"{SHOP}; CREATE VIEW shown AS {JOINED} JOIN users u ON u.id = m.seller WHERE banned = 0")
    site.follow(Source("shown"))
    site.check("UPDATE users SET banned = 1 WHERE id = 1", rows="shown")


def test_a_condition_on_a_further_table_needs_its_triggers(site):
    site.sql(f"{REVIEWS}; {SMALL}; CREATE TABLE bans (who int)")
    site.follow()
    assert site.open(Source("reviews", where="stars > 4")).is_installed()
    assert not site.open(Source("reviews", where="user_id NOT IN (SELECT who FROM bans)")).is_installed()


def test_a_source_cannot_write(site):
    site.sql(f"{REVIEWS}; {SMALL}")
    conditions = ["true)) AS source; COMMIT; DELETE FROM reviews; SELECT * FROM (SELECT * FROM reviews WHERE (true"]
    if not site.is_sqlite:
        site.sql("CREATE FUNCTION wipe() RETURNS boolean LANGUAGE sql AS 'DELETE FROM reviews; SELECT true'")
        conditions.append("wipe()")
    for where in conditions:
        with pytest.raises(site.database.driver.Error, match=r"syntax|multiple commands|one statement|read-only"):
            site.follow(Source("reviews", where=where))
        site.resources.close()
        site.writer = site.connect()
        assert site.rows("SELECT count(*) FROM reviews") == [(6,)]


@pytest.mark.parametrize("column", COLUMNS[:3])
def test_a_renamed_column_stops_the_follower_and_not_the_site(site, column):
    site.sql(f"{REVIEWS}; {SMALL}")
    site.follow()
    site.check("INSERT INTO reviews VALUES (4, 1, 1)")
    before = site.rows("SELECT * FROM item_scores")
    site.sql(f"ALTER TABLE reviews RENAME {column} TO other; INSERT INTO reviews VALUES (5, 1, 1)")
    with pytest.raises(DataError, match=f"no longer has a column '{column}'"):
        site.rounds.synchronise()
    assert site.rows("SELECT * FROM item_scores") == before


@only_sqlite
def test_a_renamed_column_in_a_condition_is_not_read_as_text(site):
    site.sql(f"{REVIEWS}; {SMALL}; ALTER TABLE reviews ADD deleted")
    site.follow(Source("reviews", where='"deleted" IS NULL'))
    site.sql("ALTER TABLE reviews RENAME deleted TO removed")
    with pytest.raises(sqlite3.OperationalError, match="deleted"):
        site.catch_up()


@only_postgres
@pytest.mark.parametrize("child", ["", "CREATE TABLE child () INHERITS (reviews)"])
def test_no_migration_breaks_the_sites_writes(site, child):
    site.sql(f"{REVIEWS}; {SMALL}; {child}")
    site.follow()
    for migration in (
        "ALTER TABLE reviews ALTER user_id TYPE bigint",
        "ALTER TABLE reviews ALTER user_id TYPE text",
        "ALTER TABLE reviews RENAME user_id TO author",
        "ALTER TABLE reviews DROP author",
        "DROP TABLE commonscale_item_scores_log",
    ):
        for script in ("", migration):
            site.sql(f"{script}; INSERT INTO reviews (movie_id) VALUES (9); UPDATE reviews SET stars = 1")
            assert site.rows("DELETE FROM reviews WHERE movie_id = 9 RETURNING stars") == [(1,)]


@only_postgres
def test_retyped_ids_are_followed(site):
    site.sql(f"{REVIEWS}; {SMALL}")
    site.follow()
    site.check(
        "CREATE VIEW best AS SELECT item FROM item_scores",
        "ALTER TABLE reviews ALTER movie_id TYPE bigint, ALTER user_id TYPE bigint",
        "INSERT INTO reviews VALUES (5000000000, 5000000000, 3)",
        "DROP VIEW best; ALTER TABLE reviews ALTER movie_id TYPE varchar(10), ALTER user_id TYPE text",
        "CREATE VIEW best AS SELECT item FROM item_scores; ALTER TABLE reviews ALTER movie_id TYPE varchar(30)",
        "INSERT INTO reviews VALUES ('Ann', 'A Rather Long Title', 3)",
    )


@only_postgres
@pytest.mark.parametrize("role", ["origin", "replica"])
@pytest.mark.parametrize("child", ["", "CREATE TABLE child () INHERITS (reviews)"])
def test_writes_as_a_replica_and_to_a_child_arrive(site, role, child):
    site.sql(f"{REVIEWS}; {SMALL}; {child}; SET session_replication_role = {role}")
    site.follow()
    table = "child" if child else "reviews"
    site.check(
        f"INSERT INTO {table} VALUES (4, 1, 1), (5, 2, 2), (6, 3, 3)",
        "UPDATE reviews SET user_id = 7, stars = 9 WHERE user_id = 4",
        f"DELETE FROM {table} WHERE user_id = 5",
        f"TRUNCATE {table}",
    )


@only_postgres
def test_partitions_may_be_truncated_attached_and_detached(site):
    site.sql(
        f"{REVIEWS} PARTITION BY LIST (movie_id); CREATE TABLE ones PARTITION OF reviews FOR VALUES IN (1);"
        f"CREATE TABLE rest PARTITION OF reviews DEFAULT; {SMALL};"
        "CREATE TABLE nines (LIKE reviews); INSERT INTO nines VALUES (8, 9, 2)"
    )
    site.follow()
    site.check(
        "TRUNCATE ones",
        "ALTER TABLE reviews ATTACH PARTITION nines FOR VALUES IN (9)",
        "SET session_replication_role = replica; INSERT INTO nines VALUES (7, 9, 4)",
        "TRUNCATE nines; INSERT INTO nines VALUES (6, 9, 1)",
        "ALTER TABLE reviews DETACH PARTITION rest",
    )
    site.backend.run(site.backend.uninstall_statements())
    assert site.leftovers() == []


CASELESS = "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"


@pytest.mark.parametrize(
    ("site", "kind", "one", "same", "other"),
    [
        ("sqlite", "text COLLATE NOCASE", "'Dune'", "'DUNE'", "'Up'"),
        ("sqlite", "", "7", "7.0", "7.5"),
        ("postgres", "citext", "'Dune'", "'DUNE'", "'Up'"),
        ("postgres", "text COLLATE caseless", "'Dune'", "'DUNE'", "'Up'"),
        ("postgres", "numeric", "1.0", "1.00", "10"),
    ],
    indirect=["site"],
)
def test_ids_that_the_database_holds_equal_are_one(site, kind, one, same, other):
    site.sql("" if site.is_sqlite else f"CREATE EXTENSION citext; {CASELESS}")
    site.sql(f"CREATE TABLE reviews (user_id {kind}, movie_id {kind}, stars real)")
    site.sql(f"INSERT INTO reviews VALUES ({one}, {one}, 2), ({other}, {same}, 4), ({same}, {other}, 9)")
    site.follow()
    site.check("UPDATE reviews SET stars = 1 WHERE stars = 9", "DELETE FROM reviews WHERE stars = 2")
    site.sql(f"INSERT INTO reviews VALUES ({one}, {other}, 3)")
    site.catch_up()
    assert site.rows(f"SELECT score, n FROM item_scores WHERE item = {other}") == [(2, 1)]
    if other == "'Up'":
        assert {item for (item,) in site.rows("SELECT item FROM item_scores")} in ({"Dune", "Up"}, {"DUNE", "Up"})


@only_sqlite
def test_a_number_beside_its_text_is_one_id_as_changes_arrive(site):
    site.sql("CREATE TABLE reviews (user_id, movie_id, stars); INSERT INTO reviews VALUES (7, 7, 2), (1, 1, 5)")
    site.follow()
    for statement, expected in [
        ("INSERT INTO reviews VALUES ('7', '7', 4)", {7: (3, 1), "7": (3, 1)}),
        ("INSERT INTO reviews VALUES (2, '7', 9)", {7: (6, 2), "7": (6, 2)}),
        ("UPDATE reviews SET stars = 6 WHERE stars = 2", {7: (7, 2), "7": (7, 2)}),
        ("DELETE FROM reviews WHERE stars = 6", {"7": (6.5, 2)}),
    ]:
        site.sql(statement)
        site.catch_up()
        rows = site.rows("SELECT item, score, n FROM item_scores WHERE item <> 1")
        assert {item: tuple(rest) for item, *rest in rows} == expected


@only_sqlite
@pytest.mark.parametrize(
    ("index", "replacement"),
    [
        ("", "REPLACE INTO reviews (rowid, user_id, movie_id, stars) VALUES (1, 9, 3, 1)"),
        ("", "UPDATE OR REPLACE reviews SET rowid = 1 WHERE rowid = 6"),
        ("(lower(code) /* , */ DESC, movie_id)", "REPLACE INTO reviews VALUES (9, 1, 1, 'CODE1')"),
        (
            "((\"code\" || ')') COLLATE NOCASE) WHERE stars > 6",
            "UPDATE OR REPLACE reviews SET code = 'CODE1' WHERE stars = 9",
        ),
    ],
)
def test_a_replaced_row_leaves_no_ghost(site, index, replacement):
    site.sql(f"{REVIEWS}; {SMALL}; ALTER TABLE reviews ADD code; UPDATE reviews SET code = 'code' || rowid")
    site.sql(index and f"CREATE UNIQUE INDEX 'one (each)' ON reviews {index}")
    site.follow()
    site.check(replacement)
    assert site.rows("SELECT count(*) FROM reviews WHERE user_id = 1") == [(1,)]


@only_sqlite
def test_a_table_without_a_rowid_is_followed(site):
    site.sql(f"{REVIEWS[:-1]}, PRIMARY KEY (movie_id, stars)) WITHOUT ROWID; {SMALL}")
    site.follow()
    site.check("REPLACE INTO reviews VALUES (9, 1, 7)")


def test_format_1_is_followed_and_then_renewed(site):
    """The dumps are of what the last release's `--install` made, with a change still in the log."""
    dump = Path(__file__).parent / "dumps" / f"format1.{'sqlite' if site.is_sqlite else 'postgres'}.sql"
    site.sql(dump.read_text())
    site.writer = site.connect()  # a dump changes its session's settings
    insert = "INSERT INTO reviews (user_id, movie_id, stars) VALUES"
    for install in (False, True):
        site.follow(install=install)
        site.check(f"{insert} ({8 + install}, 4, 10)", f"DELETE FROM reviews WHERE user_id = {1 + install}")
        site.backend.write_status({"install": install})
        assert site.backend.marker_of(site.backend.log)["format"] == 1 + install
        assert site.rows("SELECT item FROM best") == site.rows("SELECT item FROM item_scores WHERE rank = 1")
    if not site.is_sqlite:
        assert site.rows("SELECT has_table_privilege('public', 'item_scores', 'SELECT')") == [(True,)]
        site.check("ALTER TABLE reviews ALTER movie_id TYPE bigint", f"{insert} (1, 5, 5)")
        site.check(f"DROP VIEW best; {insert} (1, 5000000000, 5)")
    site.sql("DROP VIEW IF EXISTS best")
    site.backend.run(site.backend.uninstall_statements())
    assert site.leftovers() == []
