<!-- The benchmark's peer for tables: Debezium's JDBC sink on Kafka Connect, with a converter for Avro. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.penstock</groupId>
  <artifactId>jdbc</artifactId>
  <version>1</version>
  <!-- Connect needs a later Jackson than the connector brings. -->
  <dependencyManagement>
    <dependencies>
      <dependency><groupId>com.fasterxml.jackson</groupId><artifactId>jackson-bom</artifactId><version>2.19.0</version><type>pom</type><scope>import</scope></dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>connect-runtime</artifactId><version>4.1.1</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>connect-json</artifactId><version>4.1.1</version></dependency>
    <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-jdbc</artifactId><version>3.3.1.Final</version></dependency>
    <dependency><groupId>io.apicurio</groupId><artifactId>apicurio-registry-utils-converter</artifactId><version>2.6.2.Final</version></dependency>
  </dependencies>
</project>
