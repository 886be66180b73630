<!-- What Spark needs to read Avro from Kafka, beyond its own jars. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.penstock</groupId>
  <artifactId>spark</artifactId>
  <version>1</version>
  <dependencies>
    <!-- The same as Spark's own, which it would otherwise hide. -->
    <dependency><groupId>org.scala-lang</groupId><artifactId>scala-library</artifactId><version>2.13.18</version></dependency>
    <dependency><groupId>org.apache.spark</groupId><artifactId>spark-sql-kafka-0-10_2.13</artifactId><version>4.3.0</version></dependency>
    <dependency><groupId>org.apache.spark</groupId><artifactId>spark-avro_2.13</artifactId><version>4.3.0</version></dependency>
  </dependencies>
</project>
