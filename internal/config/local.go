package config

// Local runs commands on the gateway's own machine.
type Local struct {
	// Network is `none` for a loopback of its own, or `host` for the machine's network.
	Network string `mapstructure:"network"`
	// Readable are more files and directories that commands may read.
	Readable []string `mapstructure:"readable"`
	// Unconfined turns isolation off, so commands have all your rights. macOS needs it.
	Unconfined bool `mapstructure:"unconfined"`
}

// HostNetwork is the value of Local.Network that shares the machine's network.
const HostNetwork = "host"

// normalizeLocal makes the sandbox's paths absolute. They are on the gateway's machine, so ~ is expanded.
func (s *Sandbox) normalizeLocal(at keyPath) {
	if s.WorkingDir == "" {
		at.key("working_dir").errorf("is required for local: give the project's directory")
	}
	at.key("working_dir").resolve(&s.WorkingDir)
	at.key("runner_path").resolve(&s.RunnerPath)
	for i := range s.Writable {
		at.key("writable").item(i).resolve(&s.Writable[i])
	}
	for i := range s.Path {
		at.key("path").item(i).resolve(&s.Path[i])
	}
	for i := range s.EditorWritable {
		at.key("editor_writable").item(i).resolve(&s.EditorWritable[i])
	}
	s.Local.normalize(at.key("local"))
}

func (l *Local) normalize(at keyPath) {
	if l.Network != "" {
		at.key("network").oneOf(&l.Network, "", "none", HostNetwork)
	}
	for i := range l.Readable {
		at.key("readable").item(i).resolve(&l.Readable[i])
	}
	if !l.Unconfined {
		return
	}
	if l.Network == "none" || len(l.Readable) > 0 {
		at.key("unconfined").errorf("leaves the network and every file open: remove it, or remove network and readable")
	}
	at.key("unconfined").warnf("commands have all the rights of this user, and can read the gateway's tokens and so change the lock")
}
