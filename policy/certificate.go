package policy

import (
	"bytes"
	"path"
	"regexp"
	"strings"
)

var (
	pemLabel    = regexp.MustCompile(`-----BEGIN ([^-\r\n]*)`)
	publicLabel = regexp.MustCompile(`^((TRUSTED |X509 )?CERTIFICATE|(NEW )?CERTIFICATE REQUEST|X509 CRL|PKCS7|(RSA )?PUBLIC KEY|(DH|EC) PARAMETERS)$`)
	// privateText matches a key that is printed as text, as by openssl or PuTTY.
	privateText = regexp.MustCompile(`(?i)private[ -](key-|key:|lines:)`)
)

// IsPEM reports whether a file's name ends in .pem, so that its content decides whether it is secret.
func IsPEM(name string) bool { return strings.EqualFold(path.Ext(name), ".pem") }

// IsPublicPEM reports whether content has PEM blocks, and all are public, as certificates are.
func IsPublicPEM(content []byte) bool {
	blocks := pemLabel.FindAllSubmatch(content, -1)
	for _, block := range blocks {
		if !publicLabel.Match(bytes.TrimSpace(block[1])) {
			return false
		}
	}
	return len(blocks) > 0 && !privateText.Match(content)
}
