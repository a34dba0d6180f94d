package config

import (
	"strconv"
	"time"

	"github.com/sandgate/sandgate/internal/githubapp"
)

// An App is a GitHub App whose installation gives a forge its tokens.
type App struct {
	// ID is the id of a GitHub App, in place of a token. The default is none.
	ID int `mapstructure:"id"`
	// InstallationID is the id of its installation. The default is none.
	InstallationID int `mapstructure:"installation_id"`
	// KeyFile is its private key.
	KeyFile string `mapstructure:"key_file"`

	// installation is a function so that a comparison of two configurations does not read its changing state.
	installation func() *githubapp.Installation
}

// Installation returns the source of tokens that all users of this loaded configuration share.
func (a *App) Installation() *githubapp.Installation { return a.installation() }

func (a *App) normalize(at keyPath, f *Forge) {
	switch {
	case f.Kind != GitHub:
		at.errorf("is for GitHub only: use token_env or token_file")
	case f.TokenEnv+f.TokenFile != "":
		at.errorf("takes the place of token_env and token_file: set only one of the three")
	}
	if a.ID <= 0 {
		at.key("id").errorf("is required: the App ID, a number from the App's settings")
	}
	if a.InstallationID <= 0 {
		at.key("installation_id").errorf("is required: the number that ends the address of the installation's settings")
	}
	if a.KeyFile == "" {
		at.key("key_file").errorf("is required: the .pem file of the App's private key")
	}
	at.key("key_file").resolvePrivate(&a.KeyFile, "a GitHub App's key")
	installation := &githubapp.Installation{
		API: f.APIURL, AppID: strconv.Itoa(a.ID), ID: int64(a.InstallationID), Now: time.Now,
		ReadKey: func() ([]byte, error) { return readFile(a.KeyFile) },
	}
	a.installation = func() *githubapp.Installation { return installation }
}
