<!-- ElasticMQ, a stand-in for Amazon SQS, from its published jars. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.penstock</groupId>
  <artifactId>elasticmq</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.elasticmq</groupId><artifactId>elasticmq-server_2.13</artifactId><version>1.6.14</version></dependency>
  </dependencies>
</project>
