crate=$SITE/static.crates.io/crates/greeting/1.0.0/download
mkdir -p greeting-1.0.0/src app/src "$SITE/index.crates.io/gr/ee" "${crate%/*}"
printf '[package]\nname = "greeting"\nversion = "1.0.0"\n' >greeting-1.0.0/Cargo.toml
echo '// hello from cargo' >greeting-1.0.0/src/lib.rs
tar czf "$crate" greeting-1.0.0
echo '{"dl": "https://static.crates.io/crates"}' >"$SITE/index.crates.io/config.json"
printf '{"name":"greeting","vers":"1.0.0","deps":[],"features":{},"cksum":"%.64s"}\n' "$(sha256sum <"$crate")" >"$SITE/index.crates.io/gr/ee/greeting"

cd app
printf '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\ngreeting = "1"\n' >Cargo.toml
touch src/lib.rs
# Before 1.68, the index over HTTP is an unstable feature.
export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true
CARGO_HOME=$PWD/home CARGO_HTTP_CAINFO=$CA cargo fetch
cat home/registry/src/*/greeting-1.0.0/src/lib.rs
