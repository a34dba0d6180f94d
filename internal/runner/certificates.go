package runner

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/sandgate/sandgate/internal/wire"
)

// addCertificates points variables such as SSL_CERT_FILE at copies of the user's certificates.
func (s *sandbox) addCertificates() {
	s.info.Warnings = append(s.info.Warnings, s.setup.Certificates.Warnings...)
	for _, variable := range s.setup.Certificates.Variables {
		if path, err := s.writeCertificates(variable); err != nil {
			s.warn("commands do not get the certificates of %s: %v", variable.Name, err)
		} else {
			s.env[variable.Name] = path
		}
	}
}

// writeCertificates stores the file or directory of one variable, and returns its path.
func (s *sandbox) writeCertificates(variable wire.CertificateVariable) (string, error) {
	if s.dir == "" {
		return "", errors.New("no directory is writable")
	}
	dir := filepath.Join(s.dir, "certificates", variable.Name)
	// An earlier runner may have left a certificate that the user no longer trusts.
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
	if len(variable.File) > 0 {
		path := filepath.Join(dir, "ca.pem")
		return path, errors.Join(err, os.WriteFile(path, variable.File, 0o600))
	}
	for name, text := range variable.Dir {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), text, 0o600)
		}
	}
	return dir, err
}
