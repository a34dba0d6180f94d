package gateway

import (
	"cmp"
	"fmt"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/wire"
)

// Protections says what holds a sandbox's processes, beyond the reading of each script.
type Protections struct {
	// SpawnCheck is active, off or unavailable. SpawnCheckError says why it is unavailable.
	SpawnCheck      string `json:"spawn_check"`
	SpawnCheckError string `json:"spawn_check_error,omitempty"`
	// WriteConfinement is set where the kernel holds writes to the writable directories.
	WriteConfinement bool `json:"write_confinement"`
	// Isolation is what keeps a local sandbox from the rest of its machine.
	Isolation string `json:"isolation,omitempty"`
}

func (s *sandbox) protections(info wire.Info) *Protections {
	p := &Protections{SpawnCheck: "active", WriteConfinement: info.WriteConfinement, Isolation: fmt.Sprintf("%.100s", info.Isolation)}
	switch {
	case s.settings.SpawnCheck == config.SpawnCheckOff:
		p.SpawnCheck = "off"
	case !info.SpawnCheck:
		p.SpawnCheck, p.SpawnCheckError = "unavailable", fmt.Sprintf("%.300s", cmp.Or(info.NoSpawnCheck, "the runner gave no reason"))
	}
	return p
}
