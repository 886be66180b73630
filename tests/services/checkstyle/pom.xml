<!-- The linter for the Java in the test bed and the benchmark. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.penstock</groupId>
  <artifactId>checkstyle</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>com.puppycrawl.tools</groupId><artifactId>checkstyle</artifactId><version>10.26.1</version></dependency>
  </dependencies>
</project>
