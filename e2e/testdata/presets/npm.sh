mkdir -p package "$SITE/registry.npmjs.org/files"
echo '{"name": "greeting", "version": "1.0.0"}' >package/package.json
echo 'console.log("hello from npm")' >package/index.js
tar czf "$SITE/registry.npmjs.org/files/greeting.tgz" package
cat >"$SITE/registry.npmjs.org/greeting" <<END
{"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
  {"name": "greeting", "version": "1.0.0", "dist": {"tarball": "https://registry.npmjs.org/files/greeting.tgz"}}}}
END

echo '{}' >package.json
npm install --cafile "$CA" --fetch-retries 0 --no-audit --no-update-notifier greeting
node -e 'require("greeting")'
