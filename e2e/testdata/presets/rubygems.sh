mkdir -p lib "$SITE/rubygems.org/gems" "$SITE/rubygems.org/quick/Marshal.4.8" "$SITE/rubygems.org/info"
echo 'puts "hello from rubygems"' >lib/greeting.rb
echo 'Gem::Specification.new("greeting", "1.0") { |s| s.summary = s.author = "test"; s.files = ["lib/greeting.rb"] }' >spec
gem build --quiet spec --output "$SITE/rubygems.org/gems/greeting-1.0.gem"
(
	cd "$SITE/rubygems.org"
	ruby -rzlib -rrubygems/package -e 'print Zlib.deflate(Marshal.dump(Gem::Package.new(ARGV[0]).spec))' gems/* >quick/Marshal.4.8/greeting-1.0.gemspec.rz
	printf -- '---\n1.0 |checksum:%.64s\n' "$(sha256sum <gems/greeting-1.0.gem)" >info/greeting
	printf -- '---\ngreeting 1.0 %.32s\n' "$(md5sum <info/greeting)" >versions
	ln -s rubygems.org ../index.rubygems.org
)

export SSL_CERT_FILE=$CA
gem install --no-document --install-dir gems greeting
test -f gems/gems/greeting-1.0/lib/greeting.rb
printf 'source "https://rubygems.org"\ngem "greeting"\n' >Gemfile
BUNDLE_PATH=bundled bundle install
ruby bundled/ruby/*/gems/greeting-1.0/lib/greeting.rb
