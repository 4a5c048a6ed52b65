<!-- Vault's Java clients, which `jars` fetches. Nothing is built. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>stampede</groupId>
  <artifactId>vault-clients</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>net.jsign</groupId>
      <artifactId>jsign</artifactId>
      <version>7.4</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.vault</groupId>
      <artifactId>spring-vault-core</artifactId>
      <version>4.1.2</version>
    </dependency>
    <!-- Spring Vault leaves the choice of a JSON library to its user. -->
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>3.1.8</version>
    </dependency>
  </dependencies>
</project>
