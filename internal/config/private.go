package config

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sandgate/sandgate/internal/editor"
)

// CredentialFiles lists the token files, keys and sockets that the configuration names.
func (c *Config) CredentialFiles() []string {
	paths := []string{c.Listen.TLSKey}
	for _, client := range c.Clients {
		paths = append(paths, client.TokenFile, client.DockerSocket)
	}
	for _, f := range c.Forges {
		paths = append(paths, f.TokenFile)
		if f.App != nil {
			paths = append(paths, f.App.KeyFile)
		}
	}
	for _, credential := range c.Credentials {
		paths = append(paths, credential.TokenFile)
	}
	for _, s := range c.Sandboxes {
		paths = append(paths, s.IdentityFile())
	}
	paths = append(paths, c.kubeconfigs()...)
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// IdentityFile returns the SSH key that the sandbox names, or "".
func (s Sandbox) IdentityFile() string {
	if s.SSH == nil {
		return ""
	}
	return s.SSH.IdentityFile
}

// checkPrivateFiles fills in c.Private, and refuses a local workspace or a
// template's mount that would show one of those files to a sandbox.
func (c *Config) checkPrivateFiles(top keyPath) {
	for _, p := range top.loader.private {
		c.Private = append(c.Private, p.path)
		checkWorkspace := func(at keyPath, dir string) {
			if dir != "" && contains(dir, p.path) {
				at.errorf("the local workspace %s contains %s (%s), which an agent could then read or change: move that out, or choose another directory", dir, p.what, p.path)
			}
		}
		for i, s := range c.Sandboxes {
			if at := top.key("sandboxes").item(i); s.Local != nil {
				checkWorkspace(at.key("working_dir"), s.WorkingDir)
				for j, dir := range s.EditorWritable {
					checkWorkspace(at.key("editor_writable").item(j), dir)
				}
				for j, dir := range s.Writable {
					checkWorkspace(at.key("writable").item(j), dir)
				}
			}
		}
		for i, t := range c.Templates {
			for j, m := range t.Mounts {
				if at := top.key("templates").item(i).key("mounts").item(j); m.Exposes(p.path) {
					at.key("directory").errorf("%s would show sandboxes %s (%s): move that out, or choose another directory", m.Directory, p.what, p.path)
				}
			}
		}
	}
}

// contains reports whether path is in dir, or is reached through a symlink in
// dir. Such a link counts because whoever can write to dir can redirect it.
func contains(dir, path string) bool {
	dir = resolved(dir)
	dirInfo, _ := os.Stat(dir)
	for prefix := path; prefix != "/" && prefix != "."; prefix = filepath.Dir(prefix) {
		for p := resolved(prefix); ; p = filepath.Dir(p) {
			// SameFile sees through letter case and bind mounts.
			if info, err := os.Stat(p); p == dir || err == nil && os.SameFile(info, dirInfo) {
				return true
			}
			if p == filepath.Dir(p) {
				break
			}
		}
	}
	return false
}

func resolved(path string) string {
	if target, err := editor.Resolve(path); err == nil {
		return target
	}
	return path
}
