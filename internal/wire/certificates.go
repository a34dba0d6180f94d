package wire

// Certificates are the user's trusted certificates, which a local sandbox gets a copy of.
type Certificates struct {
	Variables []CertificateVariable
	// Warnings say what should have come in and could not.
	Warnings []string
}

// A CertificateVariable is a variable such as SSL_CERT_FILE, with what it names. One of File and Dir is set.
type CertificateVariable struct {
	Name string
	File []byte
	// Dir holds the content of each file by its name.
	Dir map[string][]byte
}
