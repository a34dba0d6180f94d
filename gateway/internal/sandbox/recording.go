package sandbox

import (
	"github.com/sandgate/sandgate/gateway/internal/recordings"
	"github.com/sandgate/sandgate/internal/wire"
)

// StartRecording begins to keep the output of the terminal of the call with id. It hides what the record hides.
func (s *Sandbox) StartRecording(id string, terminal wire.Terminal) (*recordings.Recording, error) {
	return s.services.Recordings.Start(recordings.Options{
		ID: id, Terminal: terminal, Masker: s.recordMasker(), SecretNames: s.Spec().SecretEnv, Now: s.services.Clock.Now,
	})
}
