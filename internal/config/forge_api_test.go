package config

import "testing"

func TestDefaultAPIURL(t *testing.T) {
	dir := isolate(t)
	for address, want := range map[string]string{
		"https://github.com":               "https://api.github.com",
		"https://acme.ghe.com":             "https://api.acme.ghe.com",
		"https://Acme.GHE.com:443/":        "https://api.acme.ghe.com",
		"https://notghe.com":               "https://notghe.com/api/v3",
		"https://acme.ghe.com.example":     "https://acme.ghe.com.example/api/v3",
		"https://git.example/acme.ghe.com": "https://git.example/acme.ghe.com/api/v3",
	} {
		c := mustLoad(t, dir, oneTemplate+"forges: [{url: '"+address+"', token_env: T, repositories: [a/b], templates: ['*']}]")
		equal(t, c.Forges[0].APIURL, want)
	}
}
