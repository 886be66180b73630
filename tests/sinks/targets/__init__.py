"""Each sink's service, as the contract suite sees it."""

from targets.base import Delivery, Target
from targets.elasticsearch import OpenSearch
from targets.http import Http, HttpBatches
from targets.kafka import KafkaTopic
from targets.parquet import ParquetOnMinio
from targets.sqs import ElasticMqFifo, MotoStandard
from targets.table import PostgresAppend, PostgresUpsert, RedshiftAppend, RedshiftUpsert

ALL: list[type[Target]] = [Http, HttpBatches, ElasticMqFifo, MotoStandard, OpenSearch, KafkaTopic, ParquetOnMinio]
ALL += [PostgresUpsert, PostgresAppend, RedshiftUpsert, RedshiftAppend]

__all__ = ["ALL", "Delivery", "Target"]
