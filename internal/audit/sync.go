package audit

import (
	"errors"
	"time"

	"github.com/sandgate/sandgate/internal/state"
)

// Sync returns once every line so far is on the disk. It does not block Write.
func (w *Writer) Sync() error {
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	w.mu.Lock()
	file, retired, last := w.file, w.retired, w.last
	w.retired = nil
	w.mu.Unlock()

	var err error
	for _, old := range retired {
		err = errors.Join(err, old.Sync(), old.Close())
	}
	if last == w.synced {
		return err
	}
	if file != nil {
		err = errors.Join(err, file.Sync())
	}
	if len(retired) > 0 || w.synced == (link{}) {
		err = errors.Join(err, state.SyncDir(w.dir))
	}
	if err != nil {
		return err
	}
	w.synced = last
	// The head is saved after the lines, so that a crash cannot leave it ahead of them. A stale head is harmless.
	_ = saveHead(w.dir, last)
	return nil
}

func (w *Writer) keepSynced() {
	ticker := time.NewTicker(syncEvery)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-w.stop:
			return
		case <-ticker.C:
		}
		err := w.Sync()
		if err != nil && !failing {
			w.log.Error("the record cannot be synced to its disk", "error", err)
		}
		failing = err != nil
	}
}

// Close syncs the record. Every Write fails from then on.
func (w *Writer) Close() error {
	w.mu.Lock()
	if !w.closed {
		close(w.stop)
	}
	w.closed = true
	if w.file != nil {
		w.retire()
	}
	w.mu.Unlock()
	w.syncing.Wait()
	return w.Sync()
}
