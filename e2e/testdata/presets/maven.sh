# A parent is downloaded like any other artifact, and validating needs no plugin.
id='<groupId>example</groupId><artifactId>greeting</artifactId><version>1</version>'
pom=$SITE/repo.maven.apache.org/maven2/example/greeting/1/greeting-1.pom
mkdir -p "${pom%/*}"
echo "<project><modelVersion>4.0.0</modelVersion>$id<packaging>pom</packaging>
<properties><greeting>hello from maven</greeting></properties></project>" >"$pom"
sha1sum <"$pom" | cut -c-40 >"$pom.sha1"

echo "<project><modelVersion>4.0.0</modelVersion><parent>$id</parent><artifactId>app</artifactId><name>\${greeting}</name></project>" >pom.xml
keytool -importcert -noprompt -file "$CA" -keystore trusted -storepass password
MAVEN_OPTS="-Djavax.net.ssl.trustStore=$PWD/trusted -Djavax.net.ssl.trustStorePassword=password" mvn --batch-mode validate
