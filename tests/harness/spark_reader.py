"""Runs in Spark's own environment: reads the folder that each line of its input names, and pickles the rows."""

import json
import pickle
import sys
from datetime import UTC, datetime, timedelta

from pyspark.sql import SparkSession, types


def _since(epoch):
    return lambda _, micros: None if micros is None else epoch + timedelta(microseconds=micros)


# PySpark's own conversions go through the local time zone, and fail in the year 1.
types.TimestampType.fromInternal = _since(datetime(1970, 1, 1, tzinfo=UTC))
types.TimestampNTZType.fromInternal = _since(datetime(1970, 1, 1))

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
for line in sys.stdin:
    folder, merge, answer = json.loads(line)
    try:
        reader = spark.read.option("mergeSchema", "true") if merge else spark.read
        result = [row.asDict(recursive=True) for row in reader.parquet(folder).collect()]
    except Exception as error:
        result = str(error)
    with open(answer, "wb") as file:
        pickle.dump(result, file)
    print(line, end="", flush=True)
spark.stop()
