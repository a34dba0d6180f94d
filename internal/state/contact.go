package state

import (
	"fmt"
	"path/filepath"
)

const contactFile = "contact.json"

// A Contact is what the command line needs of the configuration in force to call
// the gateway, whatever has since become of the file. It holds no token.
type Contact struct {
	ConfigFile string          `json:"config_file"`
	TLSCert    string          `json:"tls_cert,omitempty"`
	Clients    []ContactClient `json:"clients"`
	// Certificate is the one that the gateway presents, in DER. TLSCert may since have been renewed.
	Certificate []byte `json:"certificate,omitempty"`
}

// A ContactClient says where a client's token is, and what the client may reach.
type ContactClient struct {
	Name      string   `json:"name"`
	TokenEnv  string   `json:"token_env,omitempty"`
	TokenFile string   `json:"token_file,omitempty"`
	Operator  bool     `json:"operator,omitempty"`
	Sandboxes []string `json:"sandboxes,omitempty"`
	Templates []string `json:"templates,omitempty"`
}

type contactRecord struct {
	Version int `json:"version"`
	Contact
}

// SaveContact stores contact. Close removes it.
func (d *Dir) SaveContact(contact Contact) error {
	if err := d.writeJSON(contactFile, contactRecord{Version: formatVersion, Contact: contact}); err != nil {
		return fmt.Errorf("save the list of clients: %w", err)
	}
	return nil
}

// ReadContact returns the contact of the gateway that runs from dir. It takes no lock.
func ReadContact(dir string) (Contact, error) {
	var r contactRecord
	err := readJSON(filepath.Join(dir, contactFile), &r)
	return r.Contact, err
}
