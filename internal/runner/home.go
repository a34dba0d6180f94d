package runner

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// toolchainVariables say where, in the account's home, programs look for the rest of their installation.
var toolchainVariables = map[string]string{"RUSTUP_HOME": ".rustup", "VOLTA_HOME": ".volta", "ASDF_DATA_DIR": ".asdf"}

func (s *sandbox) fallbackHome() string { return filepath.Join(s.dir, "home-"+s.setup.HomeID) }

// ensureHome points HOME at a fallback directory if it is not writable or is /, which Docker gives
// to a user who has no account.
func (s *sandbox) ensureHome() {
	if home := s.env["HOME"]; home != "/" && syscall.Access(home, unix.W_OK) == nil {
		return
	}
	if os.MkdirAll(s.fallbackHome(), 0o700) == nil {
		s.env["HOME"] = s.fallbackHome()
	}
}

// useOwnHome moves HOME to a directory of this sandbox's own, if the gateway asks for that. It is kept
// in the account's home, which outlasts /tmp, unless it would then be in the workspace's repository.
func (s *sandbox) useOwnHome() {
	account := s.env["HOME"]
	if !s.setup.OwnHome || s.info.Isolation != "" {
		return
	}
	home := filepath.Join(account, ".local/share/sandgate/homes", s.setup.ID)
	inRepository := strings.HasPrefix(realPath(account)+"/", realPath(s.setup.WorkingDir)+"/") && exists(filepath.Join(s.setup.WorkingDir, ".git"))
	if account == s.fallbackHome() || inRepository || os.MkdirAll(home, 0o700) != nil {
		home = s.fallbackHome()
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		s.warn("commands have no home of their own: %v", err)
	}
	s.env["HOME"] = home
	for name := range strings.FieldsSeq("XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME") {
		delete(s.env, name)
	}
	for name, usual := range toolchainVariables {
		if dir := filepath.Join(account, usual); s.env[name] == "" && exists(dir) {
			s.env[name] = dir
		}
	}
	if s.env["PYTHONUSERBASE"] == "" && exists(filepath.Join(account, ".local/lib")) {
		s.env["PYTHONUSERBASE"] = filepath.Join(account, ".local")
	}
}
