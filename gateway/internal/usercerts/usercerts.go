// Package usercerts reads the certificates that the user's variables name, such as a company's CA
// in SSL_CERT_FILE, for a local sandbox. It takes nothing else from the files, so a private key
// that is in one of them, or beside it, stays out.
package usercerts

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sandgate/sandgate/internal/wire"
)

// maxBytes bounds what is read for one variable. A system's whole bundle is about 250 KB.
const maxBytes = 8 << 20

var (
	fileVariables = strings.Fields(`SSL_CERT_FILE NIX_SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO
		NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE npm_config_cafile YARN_HTTPS_CA_FILE_PATH DENO_CERT
		REQUESTS_CA_BUNDLE HTTPLIB2_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO BUNDLE_SSL_CA_CERT COMPOSER_CAFILE HEX_CACERTS_PATH
		AWS_CA_BUNDLE CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH`)
	// listVariables hold directories, separated as in PATH.
	listVariables = []string{"SSL_CERT_DIR", "GIT_SSL_CAPATH"}
	publicBlocks  = []string{"CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CERTIFICATE", "X509 CRL"}

	errTooLarge = fmt.Errorf("it holds more than %d MiB", maxBytes>>20)
)

// Read returns the certificates for each variable that names some. The sandbox's own env, as
// NAME=VALUE entries, outranks the gateway's. Its value is left alone unless it is the path of
// something on this machine that canRead says the sandbox does not see.
func Read(env []string, canRead func(path string) bool) (found wire.Certificates) {
	for _, name := range slices.Concat(fileVariables, listVariables) {
		value := os.Getenv(name)
		if i := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }); i >= 0 {
			value = env[i][len(name)+1:]
			if _, err := os.Stat(value); err != nil || !filepath.IsAbs(value) || canRead(value) {
				continue
			}
		}
		if value == "" {
			continue
		}
		variable, err := readVariable(name, value)
		if err != nil {
			found.Warnings = append(found.Warnings, fmt.Sprintf("commands do not get the certificates of %s (%s): %v", name, value, err))
			continue
		}
		found.Variables = append(found.Variables, variable)
	}
	return found
}

func readVariable(name, value string) (variable wire.CertificateVariable, err error) {
	variable.Name = name
	budget := &io.LimitedReader{N: maxBytes + 1}
	if info, statErr := os.Stat(value); slices.Contains(listVariables, name) || statErr == nil && info.IsDir() {
		variable.Dir, err = readDirs(filepath.SplitList(value), budget)
	} else {
		variable.File, err = readFile(value, budget)
	}
	if err == nil && len(variable.File)+len(variable.Dir) == 0 {
		err = errors.New("it holds no certificate in PEM form")
	}
	return variable, err
}

// readDirs merges directories. It keeps the files' names, since OpenSSL looks for a hash in them.
func readDirs(dirs []string, budget *io.LimitedReader) (map[string][]byte, error) {
	files := map[string][]byte{}
	var unlisted error
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		unlisted = errors.Join(unlisted, err)
		for _, entry := range entries {
			// Other errors are for subdirectories and dead links, which clients skip too.
			text, err := readFile(filepath.Join(dir, entry.Name()), budget)
			if errors.Is(err, errTooLarge) {
				return nil, err
			}
			if len(text) > 0 && !bytes.Equal(files[entry.Name()], text) {
				files[entry.Name()] = append(files[entry.Name()], text...)
			}
		}
	}
	if len(files) == 0 {
		return nil, unlisted
	}
	return files, nil
}

// readFile returns the public PEM blocks of a file, and takes its size from budget.
func readFile(path string, budget *io.LimitedReader) (public []byte, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A named pipe must not block.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	budget.R = file
	text, err := io.ReadAll(budget)
	if budget.N == 0 {
		return nil, errTooLarge
	}
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if slices.Contains(publicBlocks, block.Type) {
			public = append(public, pem.EncodeToMemory(block)...)
		}
	}
	return public, err
}
