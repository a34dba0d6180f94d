source=example.com/greeting@v1.0.0 versions=$SITE/proxy.golang.org/example.com/greeting/@v
mkdir -p $source "$versions"
echo 'module example.com/greeting' | tee $source/go.mod >"$versions/v1.0.0.mod"
echo 'hello from go' >$source/README
echo '{"Version": "v1.0.0"}' >"$versions/v1.0.0.info"
python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as z:
    for name in sys.argv[2:]: z.write(name)' "$versions/v1.0.0.zip" $source/*

# Only the real checksum database can sign its answers.
SSL_CERT_FILE=$CA GOSUMDB=off GOMODCACHE=$PWD/modules go mod download -modcacherw $source
cat modules/$source/README
