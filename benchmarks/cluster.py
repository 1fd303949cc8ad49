"""Spark, against the rating estimator in Spark SQL on the same session."""

from statistics import median

from harness import REPEATS, dataset, heading, row, timed

import commonscale

# Step 1 alone, which leaves the peer less to do.
PEER_SQL = """
WITH levels AS (SELECT rater, rating, count(*) AS k FROM ratings GROUP BY rater, rating),
personal AS (
    SELECT rater, rating,
           sum(k) OVER (PARTITION BY rater ORDER BY rating) / sum(k) OVER (PARTITION BY rater) AS p,
           coalesce(lead(rating) OVER (PARTITION BY rater ORDER BY rating) - rating, 0) AS jump,
           if(row_number() OVER (PARTITION BY rater ORDER BY rating) = 1, rating, NULL) AS lowest
    FROM levels),
jumps AS (SELECT p, sum(jump) AS jump, sum(lowest) AS lowest, count(lowest) AS raters FROM personal GROUP BY p),
consensus AS (
    SELECT p, (sum(lowest) OVER () + sum(jump) OVER (ORDER BY p) - jump) / sum(raters) OVER () AS value FROM jumps),
marks AS (SELECT rater, rating, value FROM personal JOIN consensus USING (p))
SELECT /*+ BROADCAST(marks) */ item, avg(value) AS primitive FROM ratings JOIN marks USING (rater, rating) GROUP BY item
"""


def _cost(spark, name, work):
    """Seconds, and the megabytes that were shuffled and that reached the driver."""
    context = spark.sparkContext
    context.setJobGroup(name, name)
    seconds, tracker = timed(work), context.statusTracker()
    numbers = {stage for job in tracker.getJobIdsForGroup(name) for stage in tracker.getJobInfo(job).stageIds}
    stages = [context._jsc.sc().statusStore().lastStageAttempt(number) for number in numbers]
    return (
        seconds,
        sum(stage.shuffleWriteBytes() for stage in stages) / 1e6,
        sum(stage.resultSize() for stage in stages) / 1e6,
    )


def against_spark_sql(*names):
    from servers import running_spark

    heading("ratings", "job", "s", "shuffled, MB", "collected, MB")
    with running_spark("local-cluster[2,1,5120]", **{"executor.memory": "5g", "driver.memory": "3g"}) as spark:
        for name in names or ("4_6M-shuffled", "46M-shuffled", "46M-grouped"):
            ratings = spark.read.parquet(str(dataset(f"{name}.parquet")))
            ratings.createOrReplaceTempView("ratings")
            found = {}

            def ours(method, ratings=ratings, found=found):
                found[method] = commonscale.score(ratings, method=method).items.collect()

            jobs = {
                "Spark SQL": lambda found=found: found.update(peer=dict(spark.sql(PEER_SQL).collect())),
                "rating-estimator": lambda: ours("rating-estimator"),
                "calibrated": lambda: ours("calibrated"),
            }
            rounds = [
                [_cost(spark, f"{name} {job} {turn}", work) for job, work in jobs.items()] for turn in range(REPEATS)
            ]
            assert max(abs(item.primitive - found["peer"][item.item]) for item in found["rating-estimator"]) < 1e-8
            for job, costs in zip(jobs, zip(*rounds, strict=True), strict=True):
                row(name, job, *map(median, zip(*costs, strict=True)))
