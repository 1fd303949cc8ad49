SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.commonscale_item_scores_log() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
#variable_conflict use_column
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO "public"."commonscale_item_scores_log" SELECT new."user_id"::text COLLATE "C" FROM new_rows AS new;
    ELSIF TG_OP = 'UPDATE' THEN
        INSERT INTO "public"."commonscale_item_scores_log" SELECT old."user_id"::text COLLATE "C" FROM old_rows AS old UNION ALL (SELECT new."user_id"::text COLLATE "C" FROM new_rows AS new EXCEPT SELECT old."user_id"::text COLLATE "C" FROM old_rows AS old);
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO "public"."commonscale_item_scores_log" SELECT old."user_id"::text COLLATE "C" FROM old_rows AS old;
    ELSE
        INSERT INTO "public"."commonscale_item_scores_log" VALUES (NULL, true);
    END IF;
    RETURN NULL;
END
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.item_scores (
    item integer NOT NULL,
    rank bigint,
    score double precision,
    n bigint,
    mean double precision,
    low double precision,
    high double precision,
    primitive double precision
)
WITH (fillfactor='40');
COMMENT ON TABLE public.item_scores IS 'commonscale {"format": 1, "table": "public.reviews"}';
CREATE VIEW public.best AS
 SELECT item_scores.item,
    item_scores.score
   FROM public.item_scores
  WHERE (item_scores.rank = 1);
CREATE TABLE public.commonscale_item_scores_log (
    rater text,
    truncated boolean DEFAULT false NOT NULL
);
COMMENT ON TABLE public.commonscale_item_scores_log IS 'commonscale {"format": 1, "table": "public.reviews", "rater": "user_id"}';
CREATE TABLE public.reviews (
    id integer NOT NULL,
    user_id integer,
    movie_id integer,
    stars real
);
CREATE SEQUENCE public.reviews_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.reviews_id_seq OWNED BY public.reviews.id;
ALTER TABLE ONLY public.reviews ALTER COLUMN id SET DEFAULT nextval('public.reviews_id_seq'::regclass);
INSERT INTO public.commonscale_item_scores_log VALUES ('4', false);
INSERT INTO public.item_scores VALUES (3, 1, 8.204029495561711, 2, 8.5, 6.747911866320669, 9, NULL);
INSERT INTO public.item_scores VALUES (1, 2, 6.406607428775575, 2, 6.5, 4.952924997807875, 7.8602898597432755, NULL);
INSERT INTO public.item_scores VALUES (2, 3, 4.887569841589536, 2, 4.5, 4, 6.333653302457658, NULL);
INSERT INTO public.reviews VALUES (1, 1, 1, 7);
INSERT INTO public.reviews VALUES (2, 1, 2, 5);
INSERT INTO public.reviews VALUES (3, 2, 1, 6);
INSERT INTO public.reviews VALUES (4, 2, 3, 9);
INSERT INTO public.reviews VALUES (5, 3, 2, 4);
INSERT INTO public.reviews VALUES (6, 3, 3, 8);
INSERT INTO public.reviews VALUES (7, 4, 4, 2);
SELECT pg_catalog.setval('public.reviews_id_seq', 7, true);
ALTER TABLE ONLY public.item_scores
    ADD CONSTRAINT item_scores_pkey PRIMARY KEY (item);
ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_pkey PRIMARY KEY (id);
CREATE TRIGGER commonscale_item_scores_delete AFTER DELETE ON public.reviews REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION public.commonscale_item_scores_log();
CREATE TRIGGER commonscale_item_scores_insert AFTER INSERT ON public.reviews REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.commonscale_item_scores_log();
CREATE TRIGGER commonscale_item_scores_truncate AFTER TRUNCATE ON public.reviews FOR EACH STATEMENT EXECUTE FUNCTION public.commonscale_item_scores_log();
CREATE TRIGGER commonscale_item_scores_update AFTER UPDATE ON public.reviews REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.commonscale_item_scores_log();
REVOKE ALL ON FUNCTION public.commonscale_item_scores_log() FROM PUBLIC;
GRANT SELECT ON TABLE public.item_scores TO PUBLIC;
