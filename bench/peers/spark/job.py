"""The benchmark's Parquet peer: Spark Structured Streaming, from Confluent-framed Avro to zstd Parquet."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.avro.functions import from_avro
from pyspark.sql.functions import expr

jars, brokers, topic, schema_file, folder, records_per_trigger = sys.argv[1:]

spark = (
    SparkSession.builder.master("local[*]")
    .config("spark.driver.extraClassPath", jars)
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
source = {"kafka.bootstrap.servers": brokers, "subscribe": topic, "startingOffsets": "earliest"}
records = spark.readStream.format("kafka").options(**source, maxOffsetsPerTrigger=records_per_trigger).load()
event = from_avro(expr("substring(value, 6)"), Path(schema_file).read_text())
rows = records.select(event.alias("event"), "key", "partition", "offset").select(
    "event.*", "key", "partition", "offset"
)
sink = {"path": folder, "checkpointLocation": f"{folder}-checkpoints", "compression": "zstd"}
rows.writeStream.format("parquet").options(**sink).start().awaitTermination()
