BEGIN TRANSACTION;
CREATE TABLE "commonscale_item_scores_log" (/* commonscale {"format": 1, "table": "reviews", "rater": "user_id"} */ id INTEGER PRIMARY KEY, rater);
INSERT INTO "commonscale_item_scores_log" VALUES(1,4);
CREATE TABLE "item_scores" (/* commonscale {"format": 1, "table": "reviews"} */ item INT PRIMARY KEY, rank INTEGER, score REAL, n INTEGER, mean REAL, low REAL, high REAL, primitive REAL);
INSERT INTO "item_scores" VALUES(3,1,8.20402949556171101619e+00,2,8.5,6.74791186632066875006e+00,9.0,NULL);
INSERT INTO "item_scores" VALUES(1,2,6.40660742877557520813e+00,2,6.5,4.95292499780787487395e+00,7.86028985974327554231e+00,NULL);
INSERT INTO "item_scores" VALUES(2,3,4.88756984158953589059e+00,2,4.5,4.0,6.33365330245765800754e+00,NULL);
CREATE TABLE reviews (id integer PRIMARY KEY, user_id integer, movie_id integer, stars real);
INSERT INTO "reviews" VALUES(1,1,1,7.0);
INSERT INTO "reviews" VALUES(2,1,2,5.0);
INSERT INTO "reviews" VALUES(3,2,1,6.0);
INSERT INTO "reviews" VALUES(4,2,3,9.0);
INSERT INTO "reviews" VALUES(5,3,2,4.0);
INSERT INTO "reviews" VALUES(6,3,3,8.0);
INSERT INTO "reviews" VALUES(7,4,4,2.0);
CREATE TRIGGER "commonscale_item_scores_insert" AFTER INSERT ON "reviews"
BEGIN INSERT INTO "commonscale_item_scores_log" (rater) SELECT NEW."user_id"; END;
CREATE TRIGGER "commonscale_item_scores_update" AFTER UPDATE ON "reviews"
BEGIN INSERT INTO "commonscale_item_scores_log" (rater) SELECT OLD."user_id" UNION SELECT NEW."user_id"; END;
CREATE TRIGGER "commonscale_item_scores_delete" AFTER DELETE ON "reviews"
BEGIN INSERT INTO "commonscale_item_scores_log" (rater) SELECT OLD."user_id"; END;
CREATE TRIGGER "commonscale_item_scores_before_insert" BEFORE INSERT ON "reviews"
BEGIN INSERT INTO "commonscale_item_scores_log" (rater) SELECT "user_id" FROM "reviews" WHERE "id" = NEW."id" COLLATE "BINARY"; END;
CREATE TRIGGER "commonscale_item_scores_before_update" BEFORE UPDATE ON "reviews"
BEGIN INSERT INTO "commonscale_item_scores_log" (rater) SELECT "user_id" FROM "reviews" WHERE "id" = NEW."id" COLLATE "BINARY"; END;
CREATE VIEW best AS SELECT item, score FROM item_scores WHERE rank = 1;
COMMIT;
