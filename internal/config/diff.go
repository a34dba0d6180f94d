package config

import (
	"crypto/sha256"
	"reflect"
	"slices"
	"strconv"

	"github.com/sandgate/sandgate/policy"
)

// A Difference lists the keys that differ between two configurations, such as
// sandboxes[box].env. It holds no values, since some are secret.
type Difference struct {
	Changed []string
	// ForNewSandboxes are the keys of templates that a container takes only when it is made. They are not in Changed.
	ForNewSandboxes []string
}

// fixedAtCreation are the keys of a template that a container keeps for life.
var fixedAtCreation = []string{"image", "mounts", "network", "memory", "cpus", "processes", "shm_size", "gpus"}

// Diff compares c with the configuration that it replaces.
func (c *Config) Diff(old *Config) (d Difference) {
	d.compare(keyPath{}, reflect.ValueOf(*old), reflect.ValueOf(*c))
	for _, file := range c.policyFiles {
		if slices.ContainsFunc(old.policyFiles, func(was policyFile) bool { return was.path == file.path && was.sum != file.sum }) {
			d.Changed = append(d.Changed, "the policy file "+file.path)
		}
	}
	return d
}

func (d *Difference) compare(at keyPath, old, next reflect.Value) {
	switch t := old.Type(); {
	case reflect.DeepEqual(old.Interface(), next.Interface()):
	case t.Kind() == reflect.Pointer && !old.IsNil() && !next.IsNil():
		d.compare(at, old.Elem(), next.Elem())
	case t.Kind() == reflect.Struct:
		names, fields := keysOf(t)
		for _, name := range names {
			was, now := old.FieldByIndex(fields[name].Index), next.FieldByIndex(fields[name].Index)
			if t != reflect.TypeFor[Template]() || !slices.Contains(fixedAtCreation, name) {
				d.compare(at.key(name), was, now)
			} else if !reflect.DeepEqual(was.Interface(), now.Interface()) {
				d.ForNewSandboxes = append(d.ForNewSandboxes, at.key(name).path)
			}
		}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		d.compareItems(at, old, next)
	default:
		d.Changed = append(d.Changed, at.path)
	}
}

func (d *Difference) compareItems(at keyPath, old, next reflect.Value) {
	was, now := itemNames(old), itemNames(next)
	item := func(name string) keyPath { return keyPath{path: at.path + "[" + name + "]"} }
	for i, name := range now {
		if j := slices.Index(was, name); j >= 0 {
			d.compare(item(name), old.Index(j), next.Index(i))
		} else {
			d.Changed = append(d.Changed, item(name).path+" (added)")
		}
	}
	for _, name := range was {
		if !slices.Contains(now, name) {
			d.Changed = append(d.Changed, item(name).path+" (removed)")
		}
	}
}

// itemNames returns the name of each section in a list, or its position if it has none.
func itemNames(list reflect.Value) (names []string) {
	for i := range list.Len() {
		if name := list.Index(i).FieldByName("Name"); name.IsValid() {
			names = append(names, name.String())
		} else {
			names = append(names, strconv.Itoa(i))
		}
	}
	return names
}

// A policyFile tells what a policy's file held when the configuration was loaded.
type policyFile struct {
	path string
	sum  [sha256.Size]byte
}

func (c *Config) notePolicyFiles() {
	entries := slices.Concat(c.Policy.Locked, c.Policy.Unlocked)
	for _, s := range c.Sandboxes {
		entries = append(append(entries, s.Policy.Locked...), s.Policy.Unlocked...)
	}
	for _, t := range c.Templates {
		entries = append(append(entries, t.Policy.Locked...), t.Policy.Unlocked...)
	}
	slices.Sort(entries)
	for _, entry := range slices.Compact(entries) {
		if _, builtin := policy.Builtin(entry); !builtin {
			text, _ := readFile(entry) // Compiling the policy reports a file that cannot be read.
			c.policyFiles = append(c.policyFiles, policyFile{entry, sha256.Sum256(text)})
		}
	}
}
